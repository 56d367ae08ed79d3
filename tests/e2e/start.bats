#!/usr/bin/env bats
# `cubby start`, and what a build shows when it goes on without a daemon.
# shellcheck disable=SC2154 # `run` sets $stderr.
load helpers

# fails_with CHECK TEXT [PREFIX...] expects that check to fail first, with the text on standard error.
fails_with() {
  run -1 --separate-stderr "${@:3}" cubby start --json
  expect_equal "$(jq -r '"\(.ok) \([.checks[] | select(.status == "problem")][0].check)"' <<<"$output")" \
    "false $1"
  expect_match "$stderr" "cubby start: $1: "
  expect_match "$stderr" "$2"
}

# Puts a cubby on PATH whose cubbyd asks the loader for a library that does not exist.
lose_a_library() {
  mkdir bin
  cp "$BIN_DIR/cubby" bin
  perl -0777 -pe 's/libz(std\.so)/libZ$1/' "$BIN_DIR/cubbyd" >bin/cubbyd
  chmod +x bin/cubbyd
  PATH=$PWD/bin:$PATH
}

@test "start leaves a daemon running, and may be repeated" {
  run -0 --separate-stderr cubby start --json
  expect_equal "$stderr" ""
  expect_equal "$(jq -r '[.ok, (.checks[] | select(.status == "ok").check)] | join(" ")' <<<"$output")" \
    "true settings store daemon server observation"
  first=$(jq -r '.checks[] | select(.check == "daemon").detail' <<<"$output")
  run -0 cubby start
  expect_match "$output" "$first"
  expect_equal "$(cubby stop --json | jq .was_running)" true
}

@test "start fails if the store cannot be written, or the compiler cannot be observed" {
  touch file
  CUBBY_DIR=$PWD/file/store fails_with store "$PWD/file"
  gcc "$BATS_TEST_DIRNAME/refuse.c" -o refuse
  export ASAN_OPTIONS=detect_leaks=0
  run -0 ./refuse seccomp cubby start
  expect_match "$output" "misses are slower"
  fails_with observation "nothing is stored" ./refuse both
}

@test "start fails if a part of the store is another user's, and names the cure" {
  needs sandbox
  cubby start
  chmod 500 "$CUBBY_DIR/store/blobs"
  cubby stop
  fails_with store store/blobs bwrap --unshare-user --cap-drop ALL --dev-bind / /
  expect_match "$output" "chown -R"
  chmod 700 "$CUBBY_DIR/store/blobs"
}

@test "start warns of a size without its unit, and of a path that moves with the folder" {
  CUBBY_MEMORY=24 CUBBY_LOG=calls run -0 cubby start
  expect_match "$output" "'memory' is 24 bytes"
  expect_match "$output" "'log' is calls, which is another path in each folder"
}

@test "start fails on settings that are wrong, or let nothing be cached" {
  CUBBY_REMOT=127.0.0.1:1 fails_with settings "the nearest is 'remote'"
  CUBBY_DISABLE=1 fails_with settings "'disable' is on"
  CUBBY_MAX_SIZE=50 fails_with settings "'max_size' is 50 bytes"
  CUBBY_LOG=/absent/log run -0 cubby start
}

@test "start fails if the server refuses the token or is away, and not for a reader" {
  token=$(cubbyctl token add viewer --role reader --file tokens)
  start_server --workers 0 --tokens tokens
  CUBBY_TOKEN=wrong fails_with server "$CUBBY_REMOTE"
  expect_match "$output" "check CUBBY_TOKEN"
  export CUBBY_TOKEN=$token
  run -0 cubby start
  expect_match "$output" "only read"
  stop_server
  fails_with server "$CUBBY_REMOTE"
}

@test "start names the library that cubbyd cannot load, and does not blame the server" {
  lose_a_library
  CUBBY_REMOTE=127.0.0.1:1 fails_with daemon "libZstd.so"
  expect_match "$output" "use the release archive"
  [[ $output != *CUBBY_REMOTE* ]]
}

@test "calls whose cubbyd cannot load still compile, and stats counts them, also after the cure" {
  counts() { cubby stats --json | jq -c '[.bypass, .bypass_reasons.no_daemon, .faults.no_daemon]'; }
  lose_a_library
  echo 'int v;' >a.c
  like_bare bypass a.o gcc -c a.c
  seq 4 | xargs -P 4 -I N cubby gcc -c a.c -o N.o
  expect_equal "$(counts)" "[5,5,5]"
  [[ $(cubby stats) =~ "no local daemon"\ +5.*Problem.*libZstd\.so ]]
  ln -sf "$BIN_DIR/cubbyd" bin
  like_bare miss a.o gcc -c a.c
  expect_equal "$(counts)" "[5,5,5]"
  cubby stats --zero
  expect_equal "$(counts)" "[0,null,null]"
}
