#!/usr/bin/env bats
# Cubby inside gVisor, without a network. It needs root, and the programs in BIN_DIR or build/bin.
load ../e2e/helpers

setup() {
  BIN_DIR=${BIN_DIR:-$BATS_TEST_DIRNAME/../../build/bin}
  cubby_setup
  needs runsc
}

# in_gvisor FUNCTION runs it in this folder. What it writes is gone afterwards.
in_gvisor() {
  declare -f fail last expect expect_equal expect_has "$1" >script
  echo "$1" >>script
  runsc --root "$BATS_TEST_TMPDIR/runsc" --network=none --ignore-cgroups "do" --cwd "$PWD" bash -e script
}

compile_with_gcc() {
  built() {
    rm -f a.o
    cubby "$1" -Inear -Ifar -c a.c
    expect "$2"
    expect_has "$3" a.o
  }
  mkdir near far
  echo '#define TAG "first"' >far/tag.h
  printf '#include <tag.h>\nconst char tag[] = TAG;\nasm(".incbin \\"data\\"");\n' >a.c
  echo one-payload >data
  built gcc miss first
  built gcc hit first
  echo '#define TAG "shadowing"' >near/tag.h
  built gcc miss shadowing
  printf '#!/bin/sh\ngcc "$@"\n' >wrapper
  chmod +x wrapper
  echo two-payload >data
  built ./wrapper miss two-payload
  built ./wrapper hit two-payload
  gcc -Inear -Ifar -c a.c -o bare.o
  cmp a.o bare.o
}

compile_with_nvcc() {
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  for outcome in miss hit; do
    cubby nvcc -arch=sm_80 -c k.cu
    expect $outcome
  done
}

@test "in gVisor, nvcc's steps are stored" {
  needs nvcc
  in_gvisor compile_with_nvcc
}

@test "in gVisor, compiles are stored, changes are noticed, and wrappers are followed" {
  in_gvisor compile_with_gcc
}
