#!/usr/bin/env bats
# Summaries and explanations of CUDA and HIP builds.
load helpers
load gpu_helpers
load summary

@test "a unit has the time and the peak memory of each architecture's steps, and a trace that nests" {
  needs nvcc
  write_kernel a.cu
  nvcc_for "80 90" -c a.cu
  for step in cicc:compute_80 cicc:compute_90 ptxas:sm_80 ptxas:sm_90 preprocess:compute_90 cudafe++: gcc:; do
    expect_equal "$(says "[.slowest[0].steps[] | select(.tool + \":\" + .arch == \"$step\")
      | .duration_ms > 0 and .peak_bytes > 1000000]")" "[true]"
  done
  CUBBY_BUILD=wider nvcc_for "80 90 100" -c a.cu
  expect_equal "$(says '[.partial, .causes[0].cause, (.steps[] | select(.arch == "sm_80") | .runs, .hits)]')" \
    '[1,"architectures_changed",0,1]'
  # No slice overlaps another of its thread, and each step lies within its call.
  cubby summary --format trace | jq -e '[.traceEvents[] | select(.ph == "X")] | .[0] as $call
    | all(.ts >= $call.ts and .ts + .dur <= $call.ts + $call.dur) and (group_by(.tid) | map(sort_by(.ts, .dur))
    | all(. as $all | all(range(1; length); $all[. - 1].ts + $all[. - 1].dur <= $all[.].ts)))'
}

in_checkout() {
  mkdir -p "$1/.git"
  cd "$1" || return
  for name in lines debug macro; do write_kernel $name.cu; done
  printf '#include <cassert>\n__global__ void k(int n) { assert(n); }\n' >asserts.cu
  echo 'const char *data = DATA;' >>macro.cu
  write_kernel hip.hip
  nvcc_for 80 -lineinfo -c "$PWD/lines.cu"
  nvcc_for 80 -c "$PWD/asserts.cu"
  nvcc_for 80 -G -c "$PWD/debug.cu"
  nvcc_for 80 "-DDATA=\"$PWD\"" -c "$PWD/macro.cu"
  hipcc_for 906 -g -c "$PWD/hip.hip"
  cd ..
}

@test "paths = relative is said to save the CUDA and HIP misses that it then does save" {
  needs nvcc hipcc
  saves "paths = relative" 3 in_checkout
}

@test "flags that a wrapper behind -ccbin adds are named" {
  needs nvcc
  write_kernel a.cu
  # shellcheck disable=SC2016
  printf '#!/bin/sh\nexec g++ $EXTRA "$@"\n' >wrapper
  chmod +x wrapper
  for level in 1 2; do EXTRA=-O$level nvcc_for 80 -ccbin ./wrapper -c a.cu; done
  expect_equal "$(last .reason)" "flags from a wrapper or an options file: -O2 here, -O1 in the previous compile"
}

@test "a macro that no file names is no root cause of a CUDA miss, and a device link is named by its output" {
  needs nvcc
  printf '#include "common.cuh"\n__global__ void k(int *p) { *p = N + USED; }\n' >a.cu
  for n in 1 2; do
    echo "constexpr int N = $n;" >common.cuh
    CUBBY_BUILD=$n nvcc_for 80 -DCOMMIT=$n -DUSED=1 -dc a.cu
  done
  expect_equal "$(says '[.causes[].text]')" '["common.cuh changed"]'
  expect_match "$(last .reason)" "no file names: -DCOMMIT=2, -DCOMMIT=1"
  CUBBY_BUILD=3 nvcc_for 80 -DCOMMIT=3 -DUSED=2 -dc a.cu
  expect_equal "$(says '[.causes[].text]')" '["flags: -DUSED=2 in place of -DUSED=1"]'

  CUBBY_BUILD=4 nvcc_for 80 -dlink a.o -o linked.o
  expect_equal "$(says '[.slowest[].source]')" '["linked.o"]'
  expect_match "$(cubby explain a.o)" "/a.cu: miss"
}
