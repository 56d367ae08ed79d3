# shellcheck shell=bash
# A unit for which cicc gives other PTX at another memory layout; unsteady.c makes it so.
# Needs helpers.bash and incident.bash.
# shellcheck disable=SC2034 # The tests read KEY and STEP.
all_need nvcc

setup_file() {
  gcc -D_GNU_SOURCE -shared -fPIC "$BATS_TEST_DIRNAME/unsteady.c" -o "$BATS_FILE_TMPDIR/unsteady.so"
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
