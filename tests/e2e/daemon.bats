#!/usr/bin/env bats
# The per-user daemon, as the wrapper meets it, and the three ways of observing.
load helpers

setup() {
  cubby_setup
  echo '#define VALUE 1' >a.h
  printf '#include "a.h"\nint value = VALUE;\n' >a.c
}

daemon_pid() { cubby stats --json | jq .daemon.pid; }

wait_until_gone() {
  for _ in {1..400}; do
    grep -qs '^State:.[^Z]' "/proc/$1/status" || return 0
    sleep 0.05
  done
  fail "process $1 still runs"
}

@test "with no configuration the store is in the home folder" {
  unset CUBBY_DIR
  STORES+=("$HOME/.cache/cubby")
  like_bare miss a.o gcc -c a.c
  like_bare hit a.o gcc -c a.c
  expect_equal "$(cubby stats --json | jq -r .store.dir)" "$HOME/.cache/cubby"
}

@test "the daemon holds no descriptor of the build, so its pipe closes" {
  timeout 30 bash -c 'cubby gcc -c a.c 2>&1 7>&1 | cat'
  expect miss
  expect_equal "$(find "/proc/$(daemon_pid)/fd" -lname "$PWD*" || echo failed)" ""
}

@test "the daemon exits when idle, and its entries outlive it" {
  cubby gcc -c a.c
  wait_until_gone "$(CUBBY_IDLE_TIMEOUT=300ms daemon_pid)"
  like_bare hit a.o gcc -c a.c
}

@test "stop ends the daemon, and succeeds when there is none" {
  pid=$(daemon_pid)
  expect_equal "$(cubby stop --json | jq .was_running)" true
  wait_until_gone "$pid"
  expect_equal "$(cubby stop --json | jq .was_running)" false
}

@test "parallel first calls start one daemon" {
  seq 12 | xargs -P 12 -I N cubby gcc -DVARIANT=N -O1 -frandom-seed=N -c a.c -o N.o
  expect_all miss 12
  expect_equal "$(cubby stats --json | jq .miss)" 12
}

@test "without a daemon the original command runs, and the log says why" {
  touch file
  CUBBY_DIR=$PWD/file/store like_bare bypass a.o gcc -c a.c
  expect bypass no_daemon
  expect_match "$(last .reason)" "$PWD/file"
}

@test "a build's library path does not keep the daemon from starting" {
  mkdir lib
  echo damaged >"lib/$(ldd "$BIN_DIR/cubbyd" | grep -om1 'liblmdb[^ ]*' | head -n 1)"
  run -127 env LD_LIBRARY_PATH="$PWD/lib" cubbyd --version
  LD_LIBRARY_PATH=$PWD/lib cubby gcc -c a.c
  expect miss
}

@test "the store keeps to its limit, and drops what was used least recently" {
  export CUBBY_MAX_SIZE=2M
  for name in kept {1..14}; do
    head -c 300000 /dev/urandom >"$name.bin"
    echo ".incbin \"$name.bin\"" >"$name.s"
    cubby gcc -c "$name.s"
    cubby gcc -c kept.s
  done
  cubby stop
  like_bare hit kept.o gcc -c kept.s
  like_bare miss 1.o gcc -c 1.s
  cubby stop
  [ "$(cubby stats --json | jq .store.size)" -le $((2 << 20)) ]
}

@test "clear empties the store" {
  cubby gcc -c a.c
  cubby clear
  like_bare miss a.o gcc -c a.c
}

@test "ptrace sees what seccomp sees" {
  CUBBY_OBSERVE=ptrace like_bare miss a.o gcc -MD -c a.c -o a.o
  like_bare hit a.o gcc -MD -c a.c -o a.o
  key=$(last .key)
  new_client
  like_bare miss a.o gcc -MD -c a.c -o a.o
  expect_equal "$(last .key)" "$key"
  echo '#define VALUE 2' >a.h
  CUBBY_OBSERVE=ptrace like_bare miss a.o gcc -MD -c a.c -o a.o
}

@test "where seccomp is refused ptrace takes over, and where both are, only hits are served" {
  gcc "$BATS_TEST_DIRNAME/refuse.c" -o refuse
  export ASAN_OPTIONS=detect_leaks=0
  ./refuse seccomp cubby gcc -c a.c
  expect miss
  expect_match "$(./refuse seccomp cubby doctor)" "ptrace, because seccomp is refused"
  CUBBY_ROOT=$PWD ./refuse both cubby gcc -c a.c
  expect hit
  echo '#define VALUE 2' >a.h
  for _ in 1 2; do
    ./refuse both cubby gcc -c a.c
    expect bypass no_observation
  done
  gcc -c a.c -o bare.o
  cmp a.o bare.o
}
