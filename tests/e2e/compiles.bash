# shellcheck shell=bash
# Runs one compile through Cubby and checks its outcome. Load it after helpers.

# Sets OUTCOME and LOG_LINE from the latest call. It does without jq, which takes longer to start
# than most of these compiles take.
read_outcome() {
  LOG_LINE=$(tail -n 1 "$CUBBY_LOG")
  [[ $LOG_LINE =~ \"outcome\":\"(hit|partial|miss|bypass)\" ]] || fail "no outcome in '$LOG_LINE'"
  OUTCOME=${BASH_REMATCH[1]}
}

# expect_outcome OUTCOME... checks that the latest call had one of these.
expect_outcome() {
  read_outcome
  [[ " $* " == *" $OUTCOME "* ]] || fail "expected $*, got $OUTCOME: $(last .reason)"
}

# through_cubby COMMAND... leaves the command's messages in the file "messages".
through_cubby() {
  cubby "$@" >messages 2>&1 || fail "exit $? from $*: $(cat messages)"
}

# The value of the command's -o option.
output_of() {
  while [ $# -gt 1 ] && [ "$1" != -o ]; do shift; done
  [ "$1" = -o ] || fail "the command has no -o"
  echo "$2"
}

# misses_anywhere COMMAND... must run at least one step, here or on a worker.
misses_anywhere() {
  through_cubby "$@"
  expect_outcome miss partial
}

# misses COMMAND... must run at least one step. With remote execution, none of them may run here.
misses() {
  misses_anywhere "$@"
  [[ ${CUBBY_EXEC-} != remote || $LOG_LINE != *'"outcome":"local"'* ]] ||
    fail "a step did not run on a worker: $LOG_LINE"
}

# hits COMMAND... must write its output and run no step.
hits() {
  local object
  object=$(output_of "$@")
  rm -f "$object"
  through_cubby "$@"
  expect_outcome hit
  [ -s "$object" ] || fail "the hit did not write $object"
}

# repeats COMMAND... follows the same command, and must be a hit with its output and messages.
repeats() {
  local object before=$BATS_TEST_TMPDIR/before
  object=$(output_of "$@")
  mv "$object" "$before.o"
  mv messages "$before.messages"
  hits "$@"
  cmp "$before.o" "$object"
  diff "$before.messages" messages
}

misses_then_hits() {
  misses "$@"
  repeats "$@"
}

# bypasses COMMAND... must succeed as the original command.
bypasses() {
  through_cubby "$@"
  expect_outcome bypass
  [[ $LOG_LINE != *'"cause":"internal_error"'* ]] || fail "internal error: $(last .reason)"
}

# fails_with TEXT COMMAND... must be a compile error that says TEXT.
fails_with() {
  local text=$1 code=0
  shift
  cubby "$@" >messages 2>&1 || code=$?
  expect_equal "exit $code" "exit 1"
  expect_has "$text" messages
  expect bypass compile_error
}

# write_script PATH makes an executable of standard input.
write_script() {
  mkdir -p "$(dirname "$1")"
  cat >"$1"
  chmod +x "$1"
}

# like_bare_twice OBJECT COMMAND... must be a miss and then a hit, and the bare compiler's each time.
like_bare_twice() {
  like_bare miss "$@"
  like_bare hit "$@"
}
