#!/usr/bin/env bats
load helpers
all_need nvcc hipcc sandbox

@test "the demo's claims hold for C++, CUDA and HIP, and it leaves nothing behind" {
  mkdir tmp
  TMPDIR=$PWD/tmp run -0 "$BATS_TEST_DIRNAME/../../ops/demo"
  expect_match "$output" "Languages: C++, CUDA (sm_80, sm_90), HIP (gfx906, gfx90a)"
  expect_match "$output" "checked: no ptxas ran"
  expect_equal "$(ls tmp 2>&1)" ""
}
