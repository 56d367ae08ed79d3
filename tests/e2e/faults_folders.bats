#!/usr/bin/env bats
# Cache and temporary folders that are full, read-only, missing, deleted, shared or damaged.
# shellcheck disable=SC2030,SC2031 # Each test is a process of its own.
load helpers
load faults

fill() { cat /dev/zero >"$1/filler" 2>/dev/null || true; }

without_a_store() {
  build a bypass no_daemon
  expect_fault no_daemon "$SAYS"
  expect_match "$(stats .daemon.problem)" "$SAYS"
  expect_equal "$(stats .bypass_reasons.no_daemon)" 1
}

@test "a read-only cache folder" {
  unit a
  build a miss
  cubby stop
  SAYS="Read-only file system" inside --ro-bind "$CUBBY_DIR" "$CUBBY_DIR" -- without_a_store
  build a hit
  expect_equal "$(stats '[.hit, .miss, .bypass] | @csv')" 1,1,1
}

@test "a cache folder that cannot be made" {
  unit a
  mkdir shelf
  CUBBY_DIR=$PWD/shelf/a/store SAYS="cannot create the folder $PWD/shelf/a" \
    inside --ro-bind shelf "$PWD/shelf" -- without_a_store
}

@test "a cache folder on a network file system, as statfs tells it" {
  unit a
  pretend_nfs
  SAYS="network file system (NFS)" without_a_store
}

on_a_full_disk() {
  fill "$CUBBY_DIR"
  build a
  expect_match "$(cubby stats)" "No space left on device"
  rm "$CUBBY_DIR/filler"
  cubby stats --zero
  fill "$CUBBY_DIR"
  build a miss
  expect_fault store_failed "No space left on device"
}

@test "a cache folder that is full before the daemon starts, and after" {
  unit a 100000
  mkdir "$CUBBY_DIR"
  export -f fill
  inside --size 4000000 --tmpfs "$CUBBY_DIR" -- on_a_full_disk
}

with_a_full_tmpdir() {
  fill "$TMPDIR"
  build a miss
  expect_fault temporary_full "$TMPDIR has under 64 MiB free"
}

@test "a full temporary folder is passed over" {
  unit a
  export -f fill
  inside --size 100000 --tmpfs "$TMPDIR" -- with_a_full_tmpdir
}

with_little_room() {
  build a bypass no_room
  expect_fault temporary_full "every temporary folder is nearly full"
}

on_small_disks() {
  local small=(--size 1000000 --tmpfs)
  mkdir "$CUBBY_DIR"
  inside "${small[@]}" /tmp "${small[@]}" /var/tmp --bind "$BATS_TEST_TMPDIR"{,} --bind "$BIN_DIR"{,} \
    "${small[@]}" "$TMPDIR" "${small[@]}" "$CUBBY_DIR" -- with_little_room
}

@test "where all temporary folders are too small for the steps, the original command runs" {
  # Its preprocessed text is large, and its assembly small.
  printf '#define A ;;;;;;;;;;\n#define B A A A A A A A A A A\n#define C B B B B B B B B B B\n' >a.c
  { echo 'void f(void) {' && yes C | head -n 1500 && echo '}'; } >>a.c
  gcc -c a.c -o a.right
  on_small_disks
}

@test "a tool that fills the temporary folder without noticing is not believed" {
  unit a
  mkdir careless
  cat >careless/as <<END
#!/bin/bash
$(command -v as) "\$@" || exit
[[ \$TMPDIR == */cubby-??????/tmp && " \$* " == *" -o a.o "* ]] || exit 0
yes >"\$TMPDIR/large" 2>/dev/null || truncate -s 100 a.o
END
  chmod +x careless/as
  PATH=$PWD/careless:$PATH on_small_disks
}

without_a_home() {
  unset HOME CUBBY_DIR
  build a miss
  build a hit
  expect_equal "$(stats .store.dir)" "/var/tmp/cubby-$UID"
}

@test "no HOME" {
  unit a
  mkdir public
  inside --bind public /var/tmp --bind "$BATS_TEST_TMPDIR"{,} -- without_a_home
}

@test "a HOME that cannot be written or entered, as under docker run --user" {
  needs sandbox
  mkdir public
  for mode in 555 000; do
    chmod "$mode" "$HOME"
    run -0 --separate-stderr env -u CUBBY_DIR bwrap --unshare-user --cap-drop ALL --dev-bind / / \
      --bind public /var/tmp --bind "$BATS_TEST_TMPDIR"{,} sh -c 'cubby start && cubby stop'
    chmod 700 "$HOME"
    expect_match "$output" "/var/tmp/cubby-$UID"
  done
}

@test "a cache path that is too long for a socket" {
  unit a
  CUBBY_DIR=$BATS_TEST_TMPDIR/$(printf 'long%.0s' {1..50})/not/there/yet
  STORES+=("$CUBBY_DIR")
  build a miss
  build a hit
  expect_equal "$(stats '[.hit, .miss] | @csv')" 1,1
}

@test "a cache folder that is deleted under its daemon, in mid-compile" {
  unit a
  unit b 300000
  build b miss
  old=$(stats .daemon.pid)
  start_held a
  eventually rm -r "$CUBBY_DIR"
  build b miss first_compile
  finish_held a
  eventually is_gone "$old"
  build b hit
  cubby stop
  cubbyd fsck --dir "$CUBBY_DIR"
}

# container NAME COMMAND... has processes and a network of its own, and the folder NAME at $PWD/src.
container() {
  bwrap --unshare-user --unshare-pid --unshare-net --die-with-parent --dev-bind / / --proc /proc \
    --bind "$1" "$PWD/src" --chdir "$PWD/src" bash -ec "${*:2}" 3>&-
}

@test "two containers share a cache folder, and one goes on when the daemon's container ends" {
  needs sandbox
  export -f build expect expect_equal last fail eventually poll
  mkdir src one two
  for name in one two; do
    echo "int $name;" >"$name/a.c"
    echo 'int both;' >"$name/both.c"
    (cd "$name" && gcc -c a.c -o a.right && gcc -c both.c -o both.right)
  done
  touch -r one/a.c two/a.c
  container one 'build a miss; build both miss; touch built; eventually test -e leave' &
  HELPERS+=($!)
  eventually test -e one/built
  container two 'build a miss; build both hit; cubby stats; touch ../one/leave
    eventually test -e alone; build a hit; build both hit; cubby stop' &
  HELPERS+=($!)
  wait "${HELPERS[0]}"
  flock "$CUBBY_DIR" touch two/alone
  wait "${HELPERS[1]}"
  expect_fault daemon_killed
  cubby stop
  cubbyd fsck --dir "$CUBBY_DIR"
}

@test "a truncated or changed blob in the local store is compiled again" {
  # A small file comes with its entry, and a large one is written by the daemon.
  for size in 20000 400000; do
    unit "a$size" "$size"
    build "a$size" miss
    for how in truncate flip; do
      cubby stats --zero
      damage "$how" "$CUBBY_DIR"
      build "a$size" miss not_in_store
      expect_fault store_damaged
      build "a$size" hit
    done
  done
}
