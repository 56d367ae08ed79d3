#!/usr/bin/env bats
# cicc's back end is skipped where an edit leaves the device code as it was.
load helpers
load cutoff

setup() {
  cutoff_setup
  echo 'inline int host_limit() { return __LINE__; }' >common.cuh
  cat >kernel.cu <<'END'
#include "common.cuh"
__global__ void scale(int *values) { int unused; values[threadIdx.x] *= FACTOR; }
int launch(int *values) { scale<<<1, 32>>>(values); return host_limit(); }
END
  BUILD=(nvcc -arch=sm_80 -DFACTOR=3 -g -c kernel.cu -o kernel.o)
}

move_lines() { sed -i '1i // a comment' common.cuh kernel.cu; }

@test "after host edits, another checkout skips the back end through a server, and audits agree" {
  unset CUBBY_SHIP_SOURCES
  start_server
  mkdir -p main/.git branch/.git
  cp common.cuh kernel.cu main
  move_lines
  cp common.cuh kernel.cu branch
  (cd main && cubby "${BUILD[@]}" 2>/dev/null)
  new_client
  cd branch
  like_full kernel.o "${BUILD[@]}"
  expect_has 'kernel.cu(3): warning' cut.err
  expect_equal "$(cut_off), $(ran)" "cicc:compute_80, cudafe++ gcc"
  expect_match "$(cubby explain)" "showed the same device code"
  cubby stop
  cubbyctl audit kernel.o
  expect_equal "$(cubbyctl reports --json | jq '.reports | length')" 0

  # Whatever withdraws the first compile's step withdraws all that came from its PTX.
  cubbyctl revoke ../main/kernel.o
  move_lines
  cubby "${BUILD[@]}" 2>/dev/null
  expect_match "$(ran)" cicc
}

@test "verify finds a forged product, and the right one takes its place" {
  nvcc -arch=compute_80 -DFACTOR=7 -w -ptx kernel.cu -o wrong.ptx
  cubby stats >/dev/null
  "$BIN_DIR/../tests/forge" swap 'cicc back end' wrong.ptx cubby "${BUILD[@]}" 2>/dev/null
  move_lines
  CUBBY_VERIFY=1 run cubby "${BUILD[@]}"
  expect_equal "$(last .cause)" disproved
  move_lines
  like_full kernel.o "${BUILD[@]}"
  expect_equal "$(cut_off)" cicc:compute_80
}

@test "line information, or an option that has not passed, compiles in full" {
  for option in -lineinfo -split-compile=2; do
    cubby nvcc -arch=sm_80 -DFACTOR=3 -w "$option" -cubin kernel.cu
    move_lines
    cubby nvcc -arch=sm_80 -DFACTOR=3 -w "$option" -cubin kernel.cu
    expect_match "$(ran)" cicc
  done
}

@test "on an idle machine the full run starts beside the probe, and counts only if that misses" {
  needs strace
  CUBIN=("$(nvcc_folder)/nvcc" -arch=sm_80 -DFACTOR=3 -cubin kernel.cu)
  runs_of_cicc() {
    CUBBY_JOBS=$1 executions "${CUBIN[@]}" 2>/dev/null
    grep -c 'execve("[^"]*/cicc", ' "$HOME/calls"
  }
  cubby "${CUBIN[@]}" 2>/dev/null
  cp kernel.cubin first.cubin
  for jobs in 1 2; do
    move_lines
    expect_equal "$(runs_of_cicc "$jobs") $(cut_off)" "$jobs cicc:compute_80"
    cmp first.cubin kernel.cubin
  done
  sed -i 's/\*= FACTOR/+= FACTOR/' kernel.cu
  CUBBY_JOBS=2 like_full kernel.cubin "${CUBIN[@]}"
  expect_equal "$(cut_off), $(ran)" ", cicc:compute_80 ptxas:sm_80"
  move_lines
  expect_equal "$(runs_of_cicc 1) $(cut_off)" "1 cicc:compute_80"
}
