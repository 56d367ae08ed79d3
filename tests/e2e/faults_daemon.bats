#!/usr/bin/env bats
# Wrappers and daemons that are killed, frozen, crowded or of different versions.
load helpers
load faults

scratch_count() { find "$TMPDIR" -mindepth 1 -maxdepth 1 -name 'cubby-??????' | wc -l; }
no_scratch() { [ "$(scratch_count)" = 0 ]; }
starts() { jq -r 'select(.event == "started").version' "$CUBBY_DIR/cubbyd.log" | xargs; }

# release VERSION FRAMES_AHEAD COMMAND... runs the command with the programs of another release.
release() { TEST_VERSION=$1 TEST_FRAME=$2 PATH=$BIN_DIR/../tests/other:$PATH "${@:3}"; }

@test "a killed wrapper leaves no tool running, no half object and no scratch folder" {
  unit a
  start_held a
  freeze "$ASSEMBLER" # So that it does not end by itself.
  kill -KILL "$HELD"
  eventually no_scratch
  is_gone "$ASSEMBLER"
  [ ! -e a.o ]
  expect_fault call_killed "a.c was killed"
  build a miss
}

@test "a wrapper that is killed just after it forks leaves no child behind" {
  needs strace
  unit a
  cubby stats >/dev/null # Starting the daemon is not what strace is to delay.
  # A child asks for a signal at its parent's death. This holds it just before that.
  ASAN_OPTIONS=detect_leaks=0 strace -f -o trace -e trace=prctl -e inject=prctl:delay_enter=2000000:when=1 \
    cubby gcc -c a.c 3>&- &
  local tracer=$! child
  eventually grep -qs PR_SET_PDEATHSIG trace
  child=$(awk '/PR_SET_PDEATHSIG/ { print $1; exit }' trace)
  kill -KILL "$(pgrep -P "$tracer" -x cubby)"
  eventually is_gone "$child" || { kill -KILL "$child" && false; }
  wait "$tracer" || true
}

@test "a later call removes abandoned scratch folders, and nothing else" {
  unit a
  unit b
  start_held a
  mkdir -p "$TMPDIR"/cubby-{source,LeftBy}/tmp
  touch "$TMPDIR/cubby-LeftBy/.cubby-scratch"
  touch -d '2 minutes ago' "$CUBBY_DIR/swept"
  build b miss
  [[ -e $TMPDIR/cubby-source && ! -e $TMPDIR/cubby-LeftBy && $(scratch_count) == 2 ]]
  finish_held a
  expect_equal "$(stats .faults.call_killed)" 1
}

@test "a daemon that is killed and restarted during a compile costs only that result" {
  unit a
  unit b
  start_held a
  kill -KILL "$(stats .daemon.pid)"
  build b miss
  finish_held a
  expect miss cannot_store
  expect_fault daemon_killed
  expect_fault no_daemon "the local socket failed"
  build b hit
}

@test "a frozen daemon is waited for once, also in mid-compile, and is used again when it thaws" {
  unit a
  unit b
  build b miss
  pid=$(stats .daemon.pid)
  start_held a
  freeze "$pid"
  finish_held a
  # A later call waits once, for 20 ms.
  ASAN_OPTIONS=detect_leaks=0 strace -o waits -e trace=poll,ppoll cubby gcc -c b.c
  cmp b.o b.right
  expect bypass no_daemon
  expect_equal "$(grep -c Timeout waits)" 1
  grep -E '(, 20|tv_sec=0, .*)\) += 0 \(Timeout\)' waits
  expect_match "$(stats .daemon.problem)" "does not answer"
  expect_equal "$(stats '[.miss, .bypass, .faults.no_daemon] | @csv')" 1,1,2
  kill -CONT "$pid"
  eventually test ! -e "$CUBBY_DIR/frozen"
  build b hit
  expect_equal "$(stats '[.daemon.pid, .hit, .miss, .bypass] | @csv')" "$pid,1,2,1"
  cubby stats --zero
  expect_equal "$(stats '[.bypass, (.faults | length), .last_fault] | @csv')" '0,0,""'
}

@test "200 first calls start one daemon, and all are served" {
  unit a
  build a miss
  cubby stop
  rm "$CUBBY_DIR/cubbyd.log"
  : >"$CUBBY_LOG"
  # All wait for one lock, and so start together. The daemon's start is what is raced for, so they
  # ask for a result that its store has.
  exec {gate}>gate
  flock "$gate"
  mkfifo ready
  bash -c 'for _ in {1..200}; do (flock -s gate true && exec cubby gcc -c a.c) & calls+=($!); done
    echo >ready
    for call in "${calls[@]}"; do wait "$call" || exit; done' {gate}>&- 3>&- &
  read -r <ready
  exec {gate}>&-
  wait $!
  cmp a.o a.right
  expect_all hit 200
  expect_equal "$(starts)" "$(stats .daemon.version)"
  expect_equal "$(stats '[.hit, (.faults | length)] | @csv')" 200,0
}

@test "eviction and clearing during reads and compiles never give a wrong object" {
  export CUBBY_MAX_SIZE=1M
  for name in a b c d; do unit "$name" 400000; done
  for name in a b c d; do
    for _ in {1..8}; do build "$name"; done &
    HELPERS+=($!)
  done
  until [ "$(wc -l <"$CUBBY_LOG")" -ge 16 ] || is_gone $!; do sleep 0.05; done
  cubby clear
  for pid in "${HELPERS[@]}"; do wait "$pid"; done
  expect_equal "$(stats '[.hit + .miss, .bypass] | @csv')" 32,0
  [ "$(stats .miss)" -gt 4 ]
  cubby stop
  cubbyd fsck --dir "$CUBBY_DIR"
}

@test "a later wrapper replaces the daemon, and an earlier one uses that" {
  unit a
  release 7.9 0 build a miss
  release 7.10 0 build a hit
  release 7.9 0 build a hit
  release 7.10 0 build a hit
  expect_equal "$(starts)" "7.9 7.10"
  expect_equal "$(stats '[.hit, (.faults | length)] | @csv')" 3,0
}

@test "with other frames too the later one stays, and the earlier one compiles without it" {
  unit a
  release 7.9 0 build a miss
  release 8.0 1 build a hit
  release 7.9 0 build a bypass no_daemon
  expect_fault no_daemon "of the local protocol, not"
  release 8.0 1 build a hit
  expect_equal "$(starts)" "7.9 8.0"
  # Calls that it cannot serve do not keep it from ending.
  CUBBY_IDLE_TIMEOUT=300ms release 8.0 1 cubby stats
  eventually release 7.9 0 build a hit
}

@test "a later wrapper beside an earlier cubbyd does not restart it for ever" {
  unit a
  mkdir mixed
  cp "$BIN_DIR/../tests/other/cubby" "$BIN_DIR/cubbyd" mixed
  for outcome in miss hit hit; do TEST_VERSION=99.0 PATH=$PWD/mixed:$PATH build a "$outcome"; done
  expect_equal "$(starts)" "$(stats .daemon.version)"
}

@test "a daemon leaves when its program is replaced, as by a downgrade" {
  mkdir installed
  cp "$BIN_DIR"/{cubby,cubbyd} installed
  pid=$(installed/cubby stats --json | jq .daemon.pid)
  cp --remove-destination "$BIN_DIR/cubbyd" installed
  eventually is_gone "$pid"
  expect_has "program replaced" "$CUBBY_DIR/cubbyd.log"
}
