#!/usr/bin/env bats
# Cubby where system calls are refused, orphans are not reaped, or something waits for them all.
# tests/portability/gvisor.bats has the real gVisor.
# shellcheck disable=SC2016,SC2030,SC2031
load helpers

setup_file() {
  local name
  for name in refuse adopt; do gcc "$BATS_TEST_DIRNAME/$name.c" -o "$BATS_FILE_TMPDIR/$name"; done
}

setup() {
  cubby_setup
  PATH=$PATH:$BATS_FILE_TMPDIR
  export ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0
  FAR_SERVER=
  mkdir near far
  echo '#define TAG "first"' >far/tag.h
  printf '#include <tag.h>\nconst char tag[] = TAG;\n' >a.c
}

teardown() {
  cubby_teardown || return
  SERVER_PID=$FAR_SERVER stop_server
}

# under PROFILE OUTCOME TAG [COMPILER]
under() {
  rm -f a.o
  refuse "$1" cubby "${4:-gcc}" -Inear -Ifar -c a.c
  expect "$2"
  expect_has "$3" a.o
}

caches_under() {
  under "$1" miss first
  under "$1" hit first
  expect_equal "$(last .found_by)" recall
  echo '#define TAG "edited"' >far/tag.h
  under "$1" miss edited
  echo '#define TAG "shadowing"' >near/tag.h
  under "$1" miss shadowing
  gcc -Inear -Ifar -c a.c -o bare.o
  cmp a.o bare.o

  # Only observation shows this file.
  echo 'asm(".incbin \"data\"");' >>a.c
  echo one-payload >data
  printf '#!/bin/sh\necho run >>calls\ngcc "$@"\n' >wrapper
  chmod +x wrapper
  under "$1" miss one-payload ./wrapper
  under "$1" hit one-payload ./wrapper
  echo two-payload >data
  under "$1" miss two-payload ./wrapper
  expect_equal "$(wc -l <calls)" 3
}

@test "under an older Docker's profile, compiles are stored and changes are noticed" {
  caches_under docker
}

@test "with what gVisor offers, compiles are stored and changes are noticed" {
  [ "$(uname -m)" = x86_64 ] || skip "gVisor hides a call's first argument on this processor"
  caches_under gvisor
}

@test "under ptrace, a call with the numbers of another processor keeps a result out of the store" {
  [ "$(uname -m)" = x86_64 ] || skip "only x86-64 has such calls"
  # Number 20 is getpid() on i386.
  echo '__attribute__((constructor)) static void start(void)
    { int call = 20; __asm__ volatile("int $0x80" : "+a"(call) : : "r8", "r9", "r10", "r11"); }' >old.c
  gcc -shared -fPIC old.c -o old.so
  env LD_PRELOAD="$PWD/old.so" true || skip "this kernel has no such calls"
  CUBBY_OBSERVE=ptrace LD_PRELOAD=$PWD/old.so cubby gcc -Ifar -c a.c
  expect_match "$(last .reason)" "another kind of processor"
  expect_has first a.o
}

@test "where a tool's memory cannot be read, nothing is stored" {
  needs sandbox
  cubby stats >/dev/null
  # This /proc is of the outer PID namespace, where a tool's number means another process.
  for _ in 1 2; do
    bwrap --unshare-user --unshare-pid --dev-bind / / refuse docker cubby gcc -Ifar -c a.c
    [ "$(last .outcome)" != hit ]
    expect_match "$(last .reason)" "memory of a tool cannot be read"
    expect_has first a.o
  done
}

@test "without a boot id, a result that depends on the processor is not stored" {
  needs sandbox
  cubby stats >/dev/null
  cat >compile <<'EOF'
bwrap --unshare-user --dev-bind / / --tmpfs /proc/sys/kernel/random cubby gcc -Ifar -c a.c "$@"
EOF
  for _ in 1 2; do sh compile; done
  expect hit
  # Such a call is cached as a whole, so its key does not show what "native" stands for.
  for _ in 1 2; do sh compile -fcompare-debug -march=native; done
  expect miss
  for _ in 1 2; do cubby gcc -Ifar -c a.c -fcompare-debug -march=native; done
  expect hit
}

# Compiles that end in every way but by SIGKILL. Prints the zombies before and after `cubby stop`.
leave_zombies() {
  zombies() { ps -e -o stat=,comm= | awk '$1 ~ /Z/ { print $2 }' | xargs; }
  local call
  cubby gcc -Ifar -c a.c
  cubby gcc -Ifar -c a.c
  cubby ./wrapper -Ifar -c a.c
  cubby gcc -c broken.c 2>/dev/null && return 1
  cubby gcc -c stream.c -Ifar <a.c
  cubby g++ -fconstexpr-ops-limit=99999999999 -c endless.cc &
  call=$!
  until pgrep -f 'cc1plus.* -o .*[.]s' >/dev/null; do sleep 0.02; done
  kill "$call"
  wait "$call" && return 1
  pgrep -x cc1plus && return 1
  echo "running: $(zombies)"
  cubby stop
  until [ -n "$(zombies)" ]; do sleep 0.02; done
  echo "stopped: $(zombies)"
}

@test "under an init that does not reap, calls leave no zombie, even those that kill their tools" {
  needs sandbox
  printf '#!/bin/sh\ngcc "$@"\n' >wrapper
  chmod +x wrapper
  echo 'int broken = ;' >broken.c
  echo '#include "/dev/stdin"' >stream.c
  echo 'constexpr bool spin() { for (int i = 0; i < 200000; i++) for (int j = 0; j < 200000; j++); return true; }
    static_assert(spin());' >endless.cc
  export -f leave_zombies
  for way in env 'refuse docker' 'refuse seccomp'; do
    # shellcheck disable=SC2086 # A command and its argument.
    run -0 timeout 120 bwrap --unshare-user --unshare-pid --as-pid-1 --die-with-parent \
      --dev-bind / / --proc /proc adopt none $way bash -ec leave_zombies
    expect_equal "$way ${lines[-2]}" "$way running: "
    expect_equal "${lines[-1]}" "stopped: cubbyd"
  done
}

# Prints the daemon's state after an hour without calls, and then after a short time-out of its own.
outlast_idleness() {
  state() { ps -o state= -p "$daemon"; }
  daemon=$(cubby stats --json | jq .daemon.pid)
  sleep 0.1
  touch "$LATER"
  sleep 1.3
  state
  CUBBY_IDLE_TIMEOUT=10ms cubby stats >/dev/null
  until [ "$(state)" = Z ]; do sleep 0.05; done
  state
}

@test "under an init that does not reap, an idle daemon stays, unless it is given a time-out" {
  needs sandbox
  gcc -shared -fPIC "$BATS_TEST_DIRNAME/an_hour_later.c" -o later.so
  cp "$BIN_DIR/cubby" near
  printf '#!/bin/bash\nLD_PRELOAD=%q exec %q "$@"\n' "$PWD/later.so" "$BIN_DIR/cubbyd" >near/cubbyd
  chmod +x near/cubbyd
  export -f outlast_idleness
  export ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LATER=$PWD/later
  mkfifo said
  PATH=$PWD/near:$PATH run -0 env -u CUBBY_IDLE_TIMEOUT timeout 60 bwrap --unshare-user --unshare-pid \
    --as-pid-1 --die-with-parent --dev-bind / / --proc /proc \
    bash -c 'bash -ec outlast_idleness >said & exec cat said'
  expect_equal "${lines[*]}" "S Z"
}

@test "a subreaper that waits for every child gets its turn, with the uploads done" {
  start_server --workers 0
  export CUBBY_IDLE_TIMEOUT=1h
  timeout 60 adopt all bash -ec 'cubby gcc -Ifar -c a.c
    first=$(cubby stats --json | jq .daemon.pid)
    CUBBY_DIR=$PWD/other cubby stats >/dev/null
    sleep 1.2
    [ "$(cubby stats --json | jq .daemon.pid)" = "$first" ]' 3>&-
  expect_has "a subreaper waits" "$CUBBY_DIR/cubbyd.log"
  new_client
  like_bare hit a.o gcc -Ifar -c a.c
}

@test "strace does not follow the daemon, unless its filter leaves no choice" {
  needs strace
  export CUBBY_IDLE_TIMEOUT=1h
  timeout 60 strace -f -o calls cubby gcc -Ifar -c a.c 3>&-
  expect miss
  expect_lacks '"--local"' calls
  expect_lacks stopping "$CUBBY_DIR/cubbyd.log"

  cubby stop
  timeout 60 strace -f --seccomp-bpf -e trace=execve -o calls \
    sh -c 'cubby gcc -Ifar -c a.c; cubby stop' 3>&-
  expect hit
}

@test "where user namespaces are denied, doctor and a server with workers name the cure" {
  needs sandbox
  expect_equal "$(cubby doctor --json | jq '[.checks[] | select(.check == "sandbox")] | length')" 0
  run -0 refuse docker cubby doctor
  [[ $output == *"warning  sandbox      user namespaces are denied"*"cure: "*seccomp=unconfined* ]]

  printf '#!/bin/bash\nexec refuse docker %q "$@"\n' "$BIN_DIR/cubbyd" >near/cubbyd
  chmod +x near/cubbyd
  PATH=$PWD/near:$PATH start_server
  expect_has seccomp=unconfined "$BATS_TEST_TMPDIR/cubbyd.log"
  run -1 cubbyctl run -- true
  [[ $output == *"user namespaces are denied"*seccomp=unconfined* ]]
}

@test "runners that cannot start a step are skipped for a while, until doctor runs" {
  printf '#!/bin/bash\nexec refuse both %q "$@"\n' "$BIN_DIR/cubbyd" >near/cubbyd
  chmod +x near/cubbyd
  PATH=$PWD/near:$PATH start_server
  FAR_SERVER=$SERVER_PID far=$CUBBY_REMOTE
  rm "$BATS_TEST_TMPDIR/cubbyd.log"
  # A server that passes actions on is, for its clients, another engine.
  SERVER_DIR=$PWD/front start_server --workers 0 --upstream "$far"
  export CUBBY_EXEC=remote
  failure_of() {
    echo "int v$1;" >b.c
    like_bare miss b.o gcc -c b.c
    tail -n 1 "$CUBBY_LOG" >failure
  }
  failure_of 1
  expect_has "could not run it: neither seccomp nor ptrace" failure
  failure_of 2
  expect_has "skipped for now, as they start no step: neither seccomp nor ptrace" failure
  CUBBY_PLATFORM=pool=other failure_of 3
  expect_lacks "skipped for now" failure
  cubby doctor
  failure_of 4
  expect_has "could not run it" failure
}
