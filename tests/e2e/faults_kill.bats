#!/usr/bin/env bats
# A few of the rounds of tests/soak/kill.
load helpers

@test "kill -9 of each kind of process, at seeded moments" {
  needs sandbox
  TMPDIR=$BATS_TEST_TMPDIR ROUNDS=${ROUNDS:-10} "$BATS_TEST_DIRNAME/../soak/kill" 3>&-
}
