#!/usr/bin/env bats
# A unit for which cicc gives other PTX at another memory layout; unsteady.c makes it so.
# shellcheck disable=SC2016
load helpers
load incident
all_need nvcc

setup_file() {
  gcc -shared -fPIC "$BATS_TEST_DIRNAME/unsteady.c" -o "$BATS_FILE_TMPDIR/unsteady.so"
  gcc "$BATS_TEST_DIRNAME/randomised.c" -o "$BATS_FILE_TMPDIR/randomised"
}

# write_kernels NAME gives the unit a second kernel of that name.
write_kernels() {
  echo "__global__ void scale(int *values) { values[threadIdx.x] *= 3; }
__global__ void $1(int *values) { values[threadIdx.x] += 5; }" >kernel.cu
  BUILD=(nvcc -arch=sm_90 -c kernel.cu -o kernel.o)
}

# builds [PREFIX...] compiles the unit, finishes the uploads, and sets KEY and the PTX's key, STEP.
builds() {
  cubby stats >/dev/null
  "$@" env "LD_PRELOAD=$BATS_FILE_TMPDIR/unsteady.so" cubby "${BUILD[@]}"
  KEY=$(last .key)
  cubby stop
  STEP=$(admin entries --json --limit 500 | jq -r 'first(.entries[].write | select(.tool == "cicc")).key')
}
randomised() { "$BATS_FILE_TMPDIR/randomised" "$@"; }

# races NAME [PREFIX...] compiles while the server is away, and so without its results.
races() {
  local remote=$CUBBY_REMOTE
  be "$1"
  stop_server
  "${@:2}" env "LD_PRELOAD=$BATS_FILE_TMPDIR/unsteady.so" cubby "${BUILD[@]}"
  expect miss
  start_team "${OPTIONS[@]}" --listen "${remote#grpc://}"
  cubby stop
}

start() {
  OPTIONS=("$@")
  start_team "$@"
}

expect_reports() {
  await audits_done
  expect_equal "$(admin reports --json | jq -r '[.reports[] | "\(.trigger) \(.verdict)"] | join(", ")')" "$1"
}
expect_calm() {
  expect_reports "${1-}"
  admin_says '.quarantined == 0' overview
}
shown() { admin show "$1" --json | jq -r ".entry | $2"; }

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
