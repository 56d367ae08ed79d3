#!/usr/bin/env bats
# Field cases for hipcc.
load helpers
load compiles
load field
all_need hipcc

HIPCC=(hipcc --offload-arch=gfx906)

@test "hipcc takes a .cpp file as HIP" {
  unset HIP_COMPILE_CXX_AS_HIP
  echo '__attribute__((device)) int cell = 7;' >a.cpp
  misses_then_hits "${HIPCC[@]}" -c a.cpp -o a.o
  expect_has amdhsa--gfx906 a.o
}

@test "a device library replaced in place changes the device code" {
  cat >a.hip <<'SOURCE'
extern "C" __attribute__((device)) const char *lib_tag();
__attribute__((device)) const char *(*tag)() = lib_tag;
SOURCE
  plan=$("${HIPCC[@]}" -c a.hip '-###' 2>&1)
  library=$(grep -o '"[^"]*/hip\.bc"' <<<"$plan" | head -n 1 | tr -d '"')
  clang=$(grep -m 1 '"-cc1"' <<<"$plan" | cut -d '"' -f 2)
  mkdir lib
  cp -L "${library%/*}"/*.bc lib/
  export DEVICE_LIB_PATH=$PWD/lib HIP_DEVICE_LIB_PATH=$PWD/lib
  for tag in lib_one lib_two; do
    "$clang" -x c -O2 --target=amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -emit-llvm -c - -o lib/hip.bc \
      <<<"const char *lib_tag(void) { return \"$tag\"; }"
    misses_then_hits "${HIPCC[@]}" -c a.hip -o a.o
    expect_has $tag a.o
  done
}

@test "an edit that only the device pass sees changes the object" {
  for tag in dev_one dev_two; do
    printf '#ifdef __HIP_DEVICE_COMPILE__\n#define TAG "%s"\n#else\n#define TAG "dev_nil"\n#endif\n%s\n' \
      $tag '__attribute__((device)) char tag[] = TAG;' >a.hip
    misses_then_hits "${HIPCC[@]}" -c a.hip -o a.o
    expect_has $tag a.o
  done
}

@test "one source built to two -fgpu-rdc objects gets two unit ids" {
  cat >a.hip <<'SOURCE'
#include <hip/hip_runtime.h>
static __device__ int cell;
static struct R { R() { void *p; (void)hipGetSymbolAddress(&p, HIP_SYMBOL(cell)); } } r;
SOURCE
  for name in one two; do
    misses_then_hits "${HIPCC[@]}" -fgpu-rdc -fPIC -c a.hip -o $name.o
    grep -aoE 'cell[._a-z]*[0-9a-f]{8,}|__hip_cuid_[0-9a-f]+' $name.o | sort -u >$name.id
    [ -s $name.id ]
  done
  run -1 cmp -s one.id two.id
}
