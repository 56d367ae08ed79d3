#!/usr/bin/env bats
# CMake projects with CUDA and HIP, through CMAKE_<LANG>_COMPILER_LAUNCHER.
load helpers
load builds
all_need nvcc

# Sets HIP_OPTIONS. CMake looks for the HIP language under a ROCm root, which Debian's packages lack.
prepare_hip() {
  local triple
  triple=$(gcc -dumpmachine)
  mkdir -p rocm/lib/cmake/hip-lang
  cat >rocm/lib/cmake/hip-lang/hip-lang-config.cmake <<CONFIG
set(CMAKE_LIBRARY_ARCHITECTURE $triple)
include(/usr/lib/$triple/cmake/hip-lang/hip-lang-config.cmake)
CONFIG
  HIP_OPTIONS=(-DCMAKE_HIP_COMPILER=clang++-15 -DCMAKE_HIP_COMPILER_ROCM_ROOT="$PWD/rocm"
    -DCMAKE_HIP_ARCHITECTURES=gfx906
    -DCMAKE_HIP_FLAGS="--rocm-path=/usr --hip-device-lib-path=/usr/lib/$triple/amdgcn/bitcode")
}

# check_four_languages GENERATOR
check_four_languages() {
  needs hipcc clang++-15
  write_project
  printf '#include <value.h>\n__device__ int cuda_cell = VALUE;\nint in_cuda() { return VALUE; }\n' >src/in_cuda.cu
  printf '#include <value.h>\n__attribute__((device)) int hip_cell = VALUE;\nint in_hip() { return VALUE; }\n' >src/in_hip.hip
  sed -i '$d' src/main.cpp
  cat >>src/main.cpp <<'SOURCE'
int in_cuda(), in_hip();
int main() { printf("%s: %d %d %d %d\n", WORDS, VALUE, in_c(), in_cuda(), in_hip()); }
SOURCE
  cat >src/CMakeLists.txt <<'PROJECT'
cmake_minimum_required(VERSION 3.21)
project(four LANGUAGES C CXX CUDA HIP)
add_executable(program main.cpp in_c.c in_cuda.cu in_hip.hip)
target_include_directories(program PRIVATE include)
target_compile_definitions(program PRIVATE "WORDS=\"two words\"")
PROJECT
  prepare_hip
  configure_cmake -G "$1" -DCMAKE_CUDA_ARCHITECTURES=80 "${HIP_OPTIONS[@]}"
  cold_then_warm 4 cmake --build out
  expect_equal "$(out/program)" "two words: 1 1 1 1"
  nothing_to_do cmake --build out
  touch_rebuilds src/include/value.h 4 cmake --build out
}

@test "CMake with Ninja caches C, C++, CUDA and HIP, and tracks their headers after a hit" {
  check_four_languages Ninja
  expect_match "$(ninja -C out)" "no work to do"
  edit_rebuilds 4 cmake --build out
  expect_equal "$(out/program)" "two words: 2 2 2 2"
}

@test "CMake with Makefiles caches C, C++, CUDA and HIP, and tracks their headers after a hit" {
  check_four_languages "Unix Makefiles"
}

# check_device_link OPTION... builds a kernel that calls a device function of another unit.
check_device_link() {
  mkdir src
  echo '__device__ int twice(int x) { return 2 * x; }' >src/twice.cu
  cat >src/main.cu <<'SOURCE'
#include <stdio.h>
__device__ int twice(int x);
__global__ void kern(int *p) { *p = twice(*p); }
int main() { puts("linked"); }
SOURCE
  cat >src/CMakeLists.txt <<'PROJECT'
cmake_minimum_required(VERSION 3.25)
project(separable LANGUAGES CUDA)
add_executable(program main.cu twice.cu)
set_target_properties(program PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
PROJECT
  configure_cmake -G Ninja -DCMAKE_CUDA_ARCHITECTURES=80 "$@"
  cold_then_warm 2 ninja -C out CMakeFiles/program.dir/{main,twice}.cu.o
  ninja -C out
  expect_equal "$(out/program)" linked
  nothing_to_do ninja -C out
}

@test "cached objects of CMake's separable compilation link" {
  check_device_link
}

@test "cached CUDA objects link under CMake's interprocedural optimisation" {
  needs cuda-12
  check_device_link -DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON \
    -DCMAKE_CUDA_COMPILER="${TEST_CUDA12:?names the prefix of CUDA 12}/bin/nvcc"
  expect_has lto_80 out/build.ninja
}
