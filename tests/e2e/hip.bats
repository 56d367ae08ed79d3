#!/usr/bin/env bats
# hipcc and clang's GPU modes, step by step and architecture by architecture.
load helpers
load gpu_helpers
all_need hipcc

@test "adding an architecture runs its compilers alone, and dropping one runs none" {
  write_kernel a.hip
  hipcc_for "906 90a:xnack+" -c a.hip
  expect miss
  hipcc_for "906 908 90a:xnack+" -c a.hip
  expect partial architectures_changed
  expect_equal "$(ran)" "clang clang-offload-bundler clang:gfx908 lld:gfx908"
  hipcc_for 908 -c a.hip
  expect_equal "$(ran)" "clang clang-offload-bundler"
  mv a.o assembled.o
  like_bare hit a.o hipcc --offload-arch=gfx908 -c a.hip
  cmp a.o assembled.o
}

@test "a macro that only a device pragma uses, through pasting, reaches each architecture" {
  printf '%s\n' '#define JOIN(a, b) a##b' '#include <hip/hip_runtime.h>' '__global__ void f(volatile int *p, int n) {' \
    '#pragma unroll JOIN(TUNE_, UNROLL)' 'for (int i = 0; i < n; i++) *p += i; }' >a.hip
  for count in 2 8; do
    hipcc_for "906 908" "-DTUNE_UNROLL=$count" -c a.hip
    like_bare partial a.o hipcc --offload-arch=gfx908 "-DTUNE_UNROLL=$count" -c a.hip
    expect_equal "$(ran)" "clang clang-offload-bundler"
    mv a.o "$count.o"
  done
  run -1 cmp 2.o 8.o
}

@test "object, warnings and dependency file are the bare compiler's" {
  printf '#include <hip/hip_runtime.h>\n__global__ void k(int *p) { int idle; *p = 1; }\n' >a.hip
  like_bare miss a.o hipcc --offload-arch=gfx906 --offload-arch=gfx908 -Wall -MD -c a.hip -o a.o
  mv a.o a.d "$HOME"
  CI_JOB=5 hipcc_for "906 908" -Wall -MD -c a.hip -o a.o 2>messages
  expect_equal "$(last .found_by)" recall
  expect_equal "$(grep -c 'unused variable' messages)" 3
  cmp a.o "$HOME/a.o"
  cmp a.d "$HOME/a.d"
}

@test "relocatable device code is reproducible, and its id follows neither checkout nor architectures" {
  unit_id() { grep -aoE 'cell[._a-zA-Z]*[0-9a-f]{12,}' "$1" | sort -u; }
  for checkout in one two; do
    git init -q "$checkout"
    write_kernel "$checkout/a.hip"
    echo 'static __device__ int cell; void find(void **p) { (void)hipGetSymbolAddress(p, HIP_SYMBOL(cell)); }' >>"$checkout/a.hip"
  done
  (cd one && hipcc_for 906 -fgpu-rdc -c a.hip)
  (cd two && hipcc_for "906 908" -fgpu-rdc -c a.hip)
  [ -n "$(unit_id one/a.o)" ]
  expect_equal "$(unit_id one/a.o)" "$(unit_id two/a.o)"
  mv one/a.o first.o
  new_client
  (cd one && hipcc_for 906 -fgpu-rdc -c a.hip)
  cmp first.o one/a.o
}

@test "clang's CUDA mode is cached per architecture" {
  needs clang++-15 cuda-12
  echo '__attribute__((device)) int twice(int x) { return 2 * x; }' >a.cu
  PATH=${TEST_CUDA12:?}/bin:$PATH
  set -- clang++-15 -nocudainc -nocudalib -Wno-unknown-cuda-version \
    "--cuda-path=${TEST_CUDA12:?}" --cuda-gpu-arch=sm_75 -c a.cu
  cubby "$@"
  expect_equal "$(ran)" "clang clang:sm_75 fatbinary ptxas:sm_75"
  cubby "$@" --cuda-gpu-arch=sm_80
  expect_equal "$(ran)" "clang clang:sm_80 fatbinary ptxas:sm_80"
  cubby "$@"
  expect hit
}

@test "a hipcc call that runs as one step is cached too" {
  echo '__attribute__((device, used)) void work(float *p) { *p = 1; }' >a.hip
  printf '#!/bin/sh\nhipcc "$@"; exit $?\n' >whole
  chmod +x whole
  for outcome in miss hit; do
    like_bare "$outcome" a.o ./whole --offload-arch=gfx906 -nogpuinc -c a.hip -o a.o
  done
}
