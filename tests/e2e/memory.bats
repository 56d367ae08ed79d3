#!/usr/bin/env bats
# Steps start only when they fit into memory, and a stopped build holds up no other.
load helpers

setup() {
  cubby_setup
  gcc -D_GNU_SOURCE -shared -fPIC "$BATS_TEST_DIRNAME/hog.c" -o hog.so
  export ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0
  export LD_PRELOAD=$PWD/hog.so CUBBY_JOBS=8
  write_units first
}

write_units() {
  for unit in 1 2 3 4; do echo "const char *u$unit = \"$1\";" >"u$unit.c"; done
}

# build MIB COMPILER builds all four at once within that limit, and sets KILLS and AT_ONCE.
build() {
  local status=0
  "$BATS_TEST_DIRNAME/limit_memory" "$1" figures make -B -s -j4 CC="$2" u{1..4}.o ||
    status=$?
  read -r KILLS AT_ONCE <figures
  return "$status"
}

# expect_built TEXT checks the objects, and that each was a miss.
expect_built() {
  for unit in 1 2 3 4; do expect_has "$1" "u$unit.o"; done
  expect_all miss 4
}

@test "a build that is killed for memory when bare finishes through Cubby at the same -j" {
  run -2 build 300 gcc
  expect_match "$output" Killed
  CUBBY_MEMORY=240M build 300 "cubby gcc"
  expect_equal "$KILLS" 0
  expect_built first
}

@test "a fresh runner knows each step's peak, and runs as many as fit" {
  start_server --workers 0
  build 1000 "cubby gcc"
  jq -se 'all(.peak_bytes[0] | . > 100e6 and . < 200e6)' "$CUBBY_LOG"
  expect_built first
  # A step that nothing is known of would run alone in either.
  for case in "300M 2" "200M 1"; do
    new_client
    write_units "$case"
    CUBBY_MEMORY=${case% *} build 1000 "cubby gcc"
    expect_equal "$KILLS $AT_ONCE" "0 ${case#* }"
    expect_built "$case"
  done
}

@test "steps that outgrow what was expected give way before the limit is reached" {
  HOG_MIB=0 build 1000 "cubby gcc"
  expect_built first
  write_units second
  HOG_MIB=200 CUBBY_MEMORY=300M build 750 "cubby gcc"
  expect_equal "$KILLS" 0
  expect_built second
  build 1000 "cubby gcc"
  expect_all hit 4
}

@test "one step can always run" {
  CUBBY_MEMORY=1M build 1000 "cubby gcc"
  expect_equal "$KILLS $AT_ONCE" "0 1"
  expect_built first
}

@test "a step that is killed for memory runs once more, alone" {
  CUBBY_MEMORY=100G build 180 "cubby gcc"
  [ "$KILLS" -gt 0 ]
  expect_has "gcc was killed, probably for want of memory, and ran again alone" "$CUBBY_LOG"
  expect_built first
}

@test "a step that is killed when alone too fails as it does without Cubby" {
  run -1 "$BATS_TEST_DIRNAME/limit_memory" 70 figures cubby gcc -c u1.c
  expect_match "$output" "Killed signal terminated program as"
  expect_equal "$(cat figures)" "2 1"
  expect_match "$(cubby explain)" "for want of memory, and again when it ran alone"
  [ ! -e u1.o ]
}

# Prints the ids of a process and its descendants.
family() {
  local child
  echo "$1"
  for child in $(pgrep -P "$1"); do family "$child"; done
}

stopped_below() { ps -o pid=,stat= -p "$(family "$1" | paste -sd,)" | awk '$2 ~ /^T/ { print $1 }' | grep .; }

@test "a stopped call, or a stopped tool, holds up no other build" {
  export CUBBY_JOBS=1
  for stopped in call tool; do
    write_units "$stopped"
    HOG_STOPS=1 cubby gcc -c u1.c 3>&- &
    call=$!
    until pids=$(stopped_below "$call"); do sleep 0.05; done
    [ "$stopped" = tool ] || pids=$(family "$call")
    xargs kill -STOP <<<"$pids"
    run timeout 30 cubby gcc -c u2.c
    xargs kill -CONT <<<"$pids"
    expect_equal "$status" 0
    wait "$call"
    expect_has "$stopped" u1.o
    expect_all miss 2
  done
}

@test "a preprocessor that is killed runs once more, and the original command does not" {
  HOG_TOOL=cc1 HOG_STOPS=1 HOG_MIB=0 cubby gcc -c u1.c 3>&- &
  call=$!
  signal=KILL
  while kill -0 "$call" 2>/dev/null; do
    if pid=$(stopped_below "$call") && kill "-$signal" "$pid"; then signal=CONT; fi
    sleep 0.05
  done
  wait "$call"
  expect miss
  expect_has first u1.o
}

@test "workers report a step's peak, and go by it" {
  export CUBBY_EXEC=remote
  LD_PRELOAD='' start_server --workers 4 --worker-memory 170M
  build 1000 "cubby gcc"
  jq -se 'all(.steps[0].outcome == "remote" and .peak_bytes[0] > 90e6)' "$CUBBY_LOG"
  expect_built first
  new_client
  write_units second
  "$BATS_TEST_DIRNAME/limit_memory" --of "$SERVER_PID" 1000 figures \
    make -B -s -j4 CC="cubby gcc" u{1..4}.o
  expect_equal "$(cat figures)" "0 1"
  jq -se 'all(.steps[0].outcome == "remote")' "$CUBBY_LOG"
  expect_built second
}
