#!/usr/bin/env bats
# Honest differences of cicc, and forgeries among them.
load helpers
load incident
load varying

@test "a client, a worker and an audit give the same bytes, whatever the environment and limits" {
  start --audit-share 0
  write_kernels loose
  be main-ci
  mkdir a-rather-long-name-for-a-temporary-folder
  (ulimit -s unlimited && TMPDIR=$PWD/a-rather-long-name-for-a-temporary-folder FILLER=$(seq 100) builds)
  KEY=$(last .key)
  expect_equal "$(shown "$KEY" .repeatable)" yes
  expect_match "$(admin show "$KEY")" "made repeatably"
  admin audit "$KEY"
  expect_equal "$(grep '"event":"audit"' "$BATS_TEST_TMPDIR/cubbyd.log" | jq -r .detail | sort -u)" \
    "a worker's rebuild gives the same result"
  mv kernel.o local.o
  CUBBY_REQUIRE=worker builds
  expect_equal "$(last '[.steps[].outcome] | unique | join(" ")')" remote
  cmp kernel.o local.o
  expect_calm
}

@test "writers in containers race, verify and are audited strictly, and nobody is accused" {
  start --audit-share 0 --audit-strict
  write_kernels add
  be main-ci
  builds randomised
  expect_equal "$(shown "$STEP" .write.repeatable) $(shown "$KEY" .repeatable)" "no no"
  races nightly-ci randomised
  run -1 cmp -s kernel.o ../main-ci/kernel.o
  expect_calm
  # The race had the first writer's object audited, from that writer's own PTX.
  expect_equal "$(shown "$KEY" '.audit.outcome + " " + .state')" "confirmed served"
  expect_match "$(shown "$STEP" .audit.detail)" "same PTX but for"

  be nightly-ci verifier
  CUBBY_VERIFY=1 builds
  expect miss verified
  expect_match "$(last .reason)" "the same but for the form"
  cmp kernel.o ../main-ci/kernel.o
  expect_calm
}

@test "a forged object is caught there by a race, and by verification without any worker" {
  start --audit-share 0
  write_kernels add
  sed 's/3/7/' kernel.cu >"$TEAM/kernel.cu"
  (cd "$TEAM" && "${BUILD[@]}")
  be main-ci
  builds randomised "$BIN_DIR/../tests/forge" swap gcc,manifest "$TEAM/kernel.o"
  races nightly-ci
  expect_reports "audit tampering"
  expect_equal "$(shown "$KEY" .state) $(shown "$STEP" .state)" "quarantined served"

  stop_server
  SERVER_DIR=$TEAM/second start --workers 0
  be main-ci again
  builds randomised "$BIN_DIR/../tests/forge" swap gcc,manifest "$TEAM/kernel.o"
  be nightly-ci verifier
  CUBBY_VERIFY=1 builds
  expect miss disproved
  expect_equal "$(shown "$KEY" .state)" quarantined
}

@test "forged PTX is caught beside a kernel that varies, although its writer claims chance" {
  start --audit-share 0
  write_kernels loose
  nvcc -arch=sm_90 -ptx kernel.cu -o "$TEAM/forged.ptx"
  sed -i '/mul.lo.s32/s/, 3;/, 7;/' "$TEAM/forged.ptx"
  expect_has ", 7;" "$TEAM/forged.ptx"
  be main-ci
  FORGE_AS_VARYING=1 builds randomised "$BIN_DIR/../tests/forge" swap cicc "$TEAM/forged.ptx"
  run -1 admin audit "$STEP"
  expect_reports "audit tampering"
  expect_equal "$(shown "$KEY" .state)" quarantined
}
