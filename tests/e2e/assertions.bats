#!/usr/bin/env bats
# The tests' own assertions must fail when there is nothing to look at.
load helpers

@test "expect_lacks passes only for a readable file without the text" {
  echo present >file
  expect_lacks absent file
  run -1 expect_lacks present file
  expect_match "$output" "contains 'present'"
  run -1 expect_lacks absent missing
  expect_match "$output" "missing cannot be read"
  run -1 expect_lacks absent .
}

@test "an empty log does not read as a call that ran no step" {
  : >"$CUBBY_LOG"
  run -1 expect_equal "$(ran)" ""
}

@test "like_bare refuses to compare an object that the command does not write" {
  echo 'int v;' >a.c
  run -1 bash -ec "$(declare -f like_bare fail); like_bare miss b.o gcc -c a.c"
  expect_match "$output" "wrote no b.o"
}
