#!/usr/bin/env bats
# cubbyd fsck and backup, and stores on damaged, full and network disks.

load helpers

# compile NAME checks the object against the compiler's own.
compile() {
  echo "int $1(void) { return ${#1}; }" >"$1.c"
  gcc -c "$1.c" -o bare.o
  cubby gcc -c "$1.c" -o "$1.o"
  cmp bare.o "$1.o"
}

serve() {
  export SERVER_DIR=$BATS_TEST_TMPDIR/$1
  start_server --workers 0
}

@test "fsck refuses a folder in use, finds a damaged blob and index, and repairs them" {
  compile one
  run -2 cubbyd fsck "$CUBBY_DIR"
  expect_match "$output" "a cubbyd is using"
  cubby stop
  run -0 cubbyd fsck --dir "$CUBBY_DIR"
  expect_match "$output" "The folder is whole."

  blob=$(find "$CUBBY_DIR/store/blobs" -type f | head -n 1)
  truncate -s -1 "$blob"
  truncate -s 9000 "$CUBBY_DIR/store/index"
  run -1 cubbyd fsck --dir="$CUBBY_DIR" --json
  expect_equal "$(jq -r '.whole, .problems[].path' <<<"$output" | xargs)" \
    "false $CUBBY_DIR/store/index $blob"
  run -0 cubbyd fsck "$CUBBY_DIR" --repair
  expect_match "$output" "Problems repaired: 2."
  cubbyd fsck "$CUBBY_DIR"
  compile one
  compile one
  expect hit
}

@test "a server's folder without its history is not whole, and a server on it serves nothing from before" {
  serve server
  compile one && cubby stop
  stop_server
  rm -r "$SERVER_DIR"/namespaces/default/ledger/{history,index}
  run -1 cubbyd fsck "$SERVER_DIR"
  expect_match "$output" "history: it is missing or empty"
  serve server
  new_client
  compile one
  expect miss
}

@test "fsck finds a segment of the history that is gone, unless the retention may have taken it" {
  local ledger=$BATS_TEST_TMPDIR/server/namespaces/default/ledger segments name
  for name in one two three; do
    serve server
    compile "$name" && cubby stop
    stop_server
    segments=("$ledger"/history/*)
    head -c 48 "${segments[0]}" >"$ledger/history/$(date +%s%6N)" # A header starts the next one.
  done
  rm "${segments[0]}"
  cubbyd fsck "$SERVER_DIR"
  rm "${segments[2]}"
  run -1 cubbyd fsck "$SERVER_DIR"
  expect_match "$output" "a segment is missing or cut short"
  cubbyd fsck "$SERVER_DIR" --repair
  cubbyd fsck "$SERVER_DIR"
}

@test "fsck and backup name what is wrong with their arguments" {
  run -2 cubbyd fsck
  expect_match "$output" "usage: cubbyd fsck"
  run -2 cubbyd fsck . --to elsewhere
  expect_match "$output" "cannot use '--to'"
  run -2 cubbyd fsck .
  expect_match "$output" "holds no store"
  run -2 cubbyd fsck absent
  [ ! -e absent ]
  mkdir store taken
  run -2 cubbyd backup --dir . --to taken
  expect_match "$output" "taken exists"
}

@test "fsck and backup have help of their own, with an example" {
  for command in fsck backup; do
    run -0 cubbyd "$command" --help
    expect_match "${lines[0]}" "usage: cubbyd $command --dir"
    expect_match "$output" "  cubbyd $command --dir /var/lib/cubby"
  done
}

@test "fsck shows progress on a terminal only" {
  compile one
  cubby stop
  expect_match "$(script -qec "cubbyd fsck '$CUBBY_DIR'" /dev/null)" "store: index 0 %"
  cubbyd fsck "$CUBBY_DIR" 2>stderr
  [ ! -s stderr ]
}

@test "a back-up of a busy server is whole, and a server on it gives hits" {
  serve server
  compile early
  cubby stop
  back_up() {
    rm -rf ../copy
    cubbyd backup --dir "$SERVER_DIR" --to ../copy
    cubbyd fsck ../copy
  }
  for name in a b c d e f; do compile "$name"; done 3>&- &
  writer=$!
  while kill -0 "$writer" 2>/dev/null; do back_up; done
  wait "$writer"
  sleep 1 # The server commits what it has gathered.
  back_up
  cubby stop
  kill -9 "$SERVER_PID"
  wait "$SERVER_PID" || true
  SERVER_PID=
  cubbyd fsck "$SERVER_DIR"
  [ "$(cubbyd fsck ../copy --json | jq .events)" -gt 0 ]
  rm -rf "$SERVER_DIR"

  serve copy
  new_client
  compile early
  expect_match "$(last .outcome)" hit
}

@test "a server and a daemon whose indexes are cut under them go on serving" {
  serve server
  compile one
  new_client
  compile one
  find "$SERVER_DIR" "$CUBBY_DIR" -name index -exec truncate -s 0 {} +
  for _ in {1..200}; do
    compile one
    [ ! -e "$CUBBY_DIR/store/index.damaged" ] ||
      [ ! -e "$SERVER_DIR/namespaces/default/index.damaged" ] || break
  done
  compile two
  expect_equal "$(grep -c '"started"' "$CUBBY_DIR/cubbyd.log")" 1
  expect_has index_set_aside "$CUBBY_DIR/cubbyd.log"
  new_client
  compile two
  expect_match "$(last .outcome)" hit
  expect_has index_set_aside "$BATS_TEST_TMPDIR/cubbyd.log"
}

@test "a store on a network file system is refused, and the compiler runs" {
  pretend_nfs
  run -1 cubbyd --dir server --listen 127.0.0.1:0 --workers 0
  expect_match "$output" "network file system (NFS): set CUBBY_DIR"
  compile one
  expect_match "$(last .reason)" "network file system (NFS): set CUBBY_DIR"
}

on_a_small_disk() {
  trap 'cubby stop' EXIT
  compile one
  cat /dev/zero >"$CUBBY_DIR/filler" 2>/dev/null || true
  compile two
  compile one
  cp "$CUBBY_LOG" full.log
  cubby stop
  compile three
  rm "$CUBBY_DIR/filler"
  compile four
  compile four
  cubby stop
  cubbyd fsck "$CUBBY_DIR"
}

@test "a full disk gives right objects and a reason, and the cache works again with room" {
  needs sandbox
  export -f on_a_small_disk compile
  mkdir "$CUBBY_DIR"
  bwrap --unshare-user --dev-bind / / --size 4000000 --tmpfs "$CUBBY_DIR" bash -ec on_a_small_disk
  expect hit
  expect_has "No space left on device" full.log
  expect_equal "$(tail -n 1 full.log | jq -r .outcome)" hit
}

@test "after the clock has been years ahead, nothing is lost, and --since and --until find what they should" {
  gcc -shared -fPIC "$BATS_TEST_DIRNAME/years_ahead.c" -o ahead.so
  mkdir near
  printf '#!/bin/bash\nLD_PRELOAD=%q exec %q "$@"\n' "$PWD/ahead.so" "$BIN_DIR/cubbyd" >near/cubbyd
  chmod +x near/cubbyd
  export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 AHEAD=$PWD/ahead
  sources() { cubbyctl entries "$@" --json | jq -r '[.entries[].write.source] | unique | join(" ")'; }
  PATH=$PWD/near:$PATH serve server
  CUBBY_BUILD=before compile before && cubby stop
  touch ahead
  CUBBY_BUILD=during compile during && cubby stop
  stop_server
  PATH=$PWD/near:$PATH serve server
  rm ahead
  CUBBY_BUILD=after compile after && cubby stop
  expect_equal "$(find "$SERVER_DIR/namespaces/default/builds" -type f | wc -l)" 3

  expect_equal "$(sources --since 10m)" "after.c before.c during.c"
  expect_equal "$(sources --until "$(date -u -d tomorrow +%F)")" "after.c before.c during.c"
  expect_equal "$(sources --since "$(date -u -d '2 days' +%F)")" ""
  new_client
  compile before
  expect hit
}
