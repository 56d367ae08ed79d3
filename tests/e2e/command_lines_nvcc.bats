#!/usr/bin/env bats
# nvcc command lines as build systems write them.
load helpers
load compiles
load command_lines
all_need nvcc

setup() {
  cubby_setup
  mkdir include
  echo '#define VALUE 7' >include/value.h
  cat >f.cu <<'SOURCE'
#include <value.h>
__global__ void kern(int *p) { int idle; *p = VALUE; }
#ifdef S
const char *tag() { return "<" S ">"; }
#endif
SOURCE
}

@test "CMake's line for Ninja is cached" {
  cached_in_steps nvcc -forward-unknown-to-host-compiler -DS="\"a b\"" -isystem="$PWD/include" \
    '--generate-code=arch=compute_90,code=[compute_90,sm_90]' -Xcompiler=-fPIC \
    -MD -MT f.o -MF f.o.d -x cu -c "$PWD/f.cu" -o f.o
  expect_has '<a b>' f.o
  expect_has value.h f.o.d
  expect_equal "$(device_steps)" "cicc:compute_90 ptxas:sm_90"
}

@test "CMake's line for Makefiles, with an options file, is cached" {
  echo "-I\"$PWD/include\"" >includes.rsp
  cached_in_steps nvcc -forward-unknown-to-host-compiler --options-file includes.rsp \
    -MD -MT f.o -MF f.o.d -x cu -c "$PWD/f.cu" -o f.o
  expect_has value.h f.o.d
}

@test "CMake's separable compilation is cached" {
  cached_in_steps nvcc -Iinclude -x cu -rdc=true -c f.cu -o f.o
  expect_has __cudaRegisterLinkedBinary f.o
}

@test "CMake's interprocedural optimisation is cached" {
  cached_in_steps nvcc -Iinclude '--generate-code=arch=compute_80,code=[compute_80,lto_80]' \
    -x cu -rdc=true -c f.cu -o f.o
  expect_equal "$(device_steps)" cicc:compute_80
}

@test "-ptx without -c is cached" {
  cached_in_steps nvcc -Iinclude -MD -MT f.ptx -MF f.ptx.d -x cu -ptx f.cu -o f.ptx
  nvcc -Iinclude -ptx f.cu -o want.ptx
  cmp want.ptx f.ptx
}

@test "-G with -MD is cached" {
  cached_in_steps nvcc -Iinclude -G -MD -MT f.o -MF f.o.d -x cu -c f.cu -o f.o
  expect_has value.h f.o.d
}

@test "PyTorch's line is cached" {
  cached_in_steps nvcc --generate-dependencies-with-compile --dependency-output f.o.d -Iinclude \
    -c "$PWD/f.cu" -o "$PWD/f.o" -D__CUDA_NO_HALF_OPERATORS__ --expt-relaxed-constexpr \
    --compiler-options "'-fPIC'" -gencode=arch=compute_80,code=sm_80 -ccbin "$(command -v gcc)" -std=c++17
  expect_has value.h f.o.d
}

@test "a Makefile's -ccbin g++ --threads 0 -dc is cached" {
  cached_in_steps nvcc -ccbin g++ -Iinclude --threads 0 -gencode arch=compute_80,code=sm_80 \
    -gencode arch=compute_90,code=sm_90 -o f.o -dc f.cu
  expect_equal "$(device_steps)" "cicc:compute_80 cicc:compute_90 ptxas:sm_80 ptxas:sm_90"
}

@test "-fatbin is cached" {
  cached_in_steps nvcc -Iinclude -gencode arch=compute_80,code=sm_80 -o f.fatbin -fatbin f.cu
  nvcc -Iinclude -gencode arch=compute_80,code=sm_80 -o want.fatbin -fatbin f.cu
  cmp want.fatbin f.fatbin
}

@test "-cubin is cached" {
  cached_in_steps nvcc -Iinclude -arch=sm_80 -cubin f.cu -o f.cubin
  nvcc -Iinclude -arch=sm_80 -cubin f.cu -o want.cubin
  cmp want.cubin f.cubin
}

@test "-Xptxas -v, -std c++17, -diag-suppress 177 and --split-compile 2 are cached" {
  cached_in_steps nvcc -Iinclude -Xptxas -v -std c++17 -diag-suppress 177 --split-compile 2 -c f.cu -o f.o
  expect_has registers messages
  expect_lacks idle messages
}

@test "a .cpp file through nvcc is cached" {
  printf '#include <value.h>\nint from_cpp() { return VALUE; }\n' >f.cpp
  cached_in_steps nvcc -ccbin g++ -Iinclude -gencode arch=compute_80,code=sm_80 -o f.o -c f.cpp
  nvcc -ccbin g++ -Iinclude -gencode arch=compute_80,code=sm_80 -o want.o -c f.cpp
  cmp want.o f.o
}
