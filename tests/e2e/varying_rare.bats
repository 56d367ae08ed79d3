#!/usr/bin/env bats
# Honest differences that no comparison sees through, or that no worker can check.
load helpers
load incident
load varying

@test "a result that varies past recognition is replaced by a worker's, without a report" {
  start --audit-share 0 --audit-strict
  write_kernels loose
  be main-ci
  builds randomised
  run -1 admin audit "$KEY"
  expect_calm
  expect_equal "$(shown "$STEP" '.write.made_by + " " + .state') $(shown "$KEY" .state)" "rebuild served revoked"
  be nightly-ci
  CUBBY_VERIFY=1 builds randomised
  expect_calm
  be dev-1
  builds
  expect hit
}

@test "two checkouts that vary past recognition get one report, and the audit releases the result" {
  start --audit-share 0
  write_kernels loose
  be main-ci
  builds
  races nightly-ci
  expect_calm "conflict nondeterministic"
  admin resolve 1 --note "known"
  be nightly-ci third
  CUBBY_VERIFY=1 builds
  expect miss verified
  expect_calm "conflict nondeterministic"
  cmp kernel.o ../main-ci/kernel.o
}

@test "without workers, two forms of one object get one report that blames nobody" {
  start --workers 0
  write_kernels add
  be main-ci
  builds
  races nightly-ci
  expect_calm "conflict nondeterministic"
  admin resolve 1 --note "known"
  CUBBY_RECACHE=yes builds
  expect miss recache
  # This machine has its own PTX, and fetches a manifest that was built from the first writer's.
  be nightly-ci verifier
  CUBBY_REMOTE='' LD_PRELOAD=$BATS_FILE_TMPDIR/unsteady.so cubby "${BUILD[@]}" -MD
  CUBBY_VERIFY=1 builds
  expect miss verified
  expect_match "$(last .reason)" "only an audit can check it"
  races dev-1
  expect_calm "conflict nondeterministic"
}

@test "a call that runs nvcc whole has a process id in its object, and is held against nobody" {
  start --audit-share 0
  write_kernels add
  be main-ci
  NVCC_NOVELTY=1 cubby "${BUILD[@]}"
  expect_match "$(last .reason)" "only as a whole"
  cubby stop
  run -1 admin audit "$(last .key)"
  expect_match "$output" "other bytes at each run"
  expect_calm
}
