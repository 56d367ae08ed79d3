#!/usr/bin/env bats
# clang and hipcc command lines as build systems write them.
load helpers
load compiles
load command_lines

kernel() { printf '#include <hip/hip_runtime.h>\n__global__ void kern(int *p) { *p = 1; }\n'; }

@test "CMake's line with a response file is cached" {
  mkdir 'my include'
  echo '#define TAG "from_header"' >'my include/tag.h'
  printf '#include <tag.h>\nconst char *tag() { return TAG; }\n' >f.cpp
  echo "-I\"$PWD/my include\"" >includes.rsp
  cached_in_steps clang++ @includes.rsp -MD -MT f.o -MF f.o.d -o f.o -c "$PWD/f.cpp"
  expect_has from_header f.o
  expect_has tag.h f.o.d
}

@test "CMake's line for HIP is cached" {
  needs hipcc clang++-15
  kernel >f.hip
  plan=$(hipcc --offload-arch=gfx90a -c f.hip '-###' 2>&1)
  library=$(grep -o '"[^"]*/hip\.bc"' <<<"$plan" | head -n 1 | tr -d '"')
  cached_in_steps "$(hipconfig --hipclangpath)/clang++-15" --rocm-path="$(hipconfig --rocmpath)" \
    --hip-device-lib-path="${library%/*}" --offload-arch=gfx90a:xnack+ \
    -mllvm -amdgpu-early-inline-all=true -MD -MT f.o -MF f.o.d -o f.o -x hip -c f.hip
  expect_has amdhsa--gfx90a:xnack+ f.o
  expect_has hip_runtime.h f.o.d
}

@test "--genco is cached" {
  needs hipcc
  kernel >f.hip
  cached_in_steps hipcc --genco --offload-arch=gfx906 f.hip -o f.co
  expect_has kern f.co
}

@test "a .cpp file through hipcc is cached" {
  needs hipcc
  kernel >f.cpp
  cached_in_steps hipcc --offload-arch=gfx906 -O2 -std=c++17 -c f.cpp -o f.o
  expect_equal "$(device_steps)" "clang:gfx906 lld:gfx906"
}
