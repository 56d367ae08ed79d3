#!/usr/bin/env bats
# nvcc compiles, step by step and architecture by architecture.
load helpers
load gpu_helpers
all_need nvcc

@test "adding an architecture runs its compilers alone, and dropping one runs none" {
  write_kernel a.cu
  nvcc_for "80 90" -c a.cu
  expect miss
  nvcc_for "80 86 90" -c a.cu
  expect partial architectures_changed
  expect_equal "$(ran)" "cicc:compute_86 fatbinary gcc ptxas:sm_86"
  for single in 80 90; do
    nvcc_for "$single" -c a.cu
    expect_equal "$(ran)" "fatbinary gcc"
  done
  mv a.o assembled.o
  new_client
  nvcc_for 90 -c a.cu
  expect miss
  cmp a.o assembled.o
}

@test "a host-only edit runs no ptxas, and adds little to the store" {
  blob_bytes() { find "$CUBBY_DIR/store/blobs" -type f -exec cat {} + | wc -c; }
  write_kernel a.cu
  nvcc_for 80 -c a.cu
  first=$(blob_bytes)
  write_kernel a.cu host_two
  nvcc_for 80 -c a.cu
  (($(blob_bytes) < first * 3 / 2))
  expect partial source_changed
  expect_equal "$(ran)" "cicc:compute_80 cudafe++ gcc"
  expect_has host_two a.o
}

@test "code, warnings and dependency files are the bare compiler's" {
  mkdir "my dir" out
  touch "my dir/both.h" host.h device.h
  cat >a.cu <<'EOF'
#include "my dir/both.h"
#ifdef __CUDA_ARCH__
#include "device.h"
#else
#include "host.h"
#warning from the preprocessor
#endif
#line 5 "made up.y"
__global__ void kernel(int *p) { int idle; *p = 1; }
EOF
  for options in "-MD" "-MMD -MP -MT target -MF out/a.d" "-MD -odir out"; do
    read -ra words <<<"$options"
    object=out/a.o
    [[ $options == *odir* ]] || words+=(-o "$object")
    nvcc "${words[@]}" -c a.cu 2>bare.err
    mv "$object" bare.o
    depfile=$(find . -name a.d)
    mv "$depfile" bare.d
    cubby nvcc "${words[@]}" -c a.cu 2>ours.err
    diff bare.err ours.err
    diff bare.d "$depfile"
    rm "$depfile"
    expect_equal "$(section .nv_fatbin "$object")" "$(section .nv_fatbin bare.o)"
  done
  expect hit
}

@test "objects are reproducible, also with -g and without a strong symbol" {
  needs cuda-12
  echo 'namespace { __global__ void k() {} struct Start { Start() { k<<<1, 1>>>(); } } start; }' >a.cu
  export NVCC
  for NVCC in nvcc "${TEST_CUDA12:?}/bin/nvcc"; do
    nvcc_for 80 -g -lineinfo -c a.cu -o a.o
    mv a.o first.o
    touch -d '1 hour ago' a.cu
    new_client
    nvcc_for 80 -g -lineinfo -c a.cu -o a.o
    expect miss
    cmp a.o first.o
  done
}

@test "one source without a strong symbol gives two objects that link together" {
  printf 'namespace { __global__ void k() {} struct Start { Start() { k<<<1, 1>>>(); } } start; }\n' >a.cu
  echo 'int main() {}' >main.cpp
  git init -q
  cubby nvcc -c a.cu -o one.o
  cubby nvcc -c a.cu -o two.o
  nvcc one.o two.o main.cpp -o program
}

@test "--threads, an unused -D or -I and a changed unused macro are hits" {
  write_kernel a.cu
  echo '#define VERSION 1' >config.h
  nvcc_for 80 -include config.h -c a.cu
  mv a.o first.o
  echo '#define VERSION 2' >config.h
  for options in "--threads 4" -t0 "-DIDLE=1 -Iabsent"; do
    read -ra words <<<"$options"
    nvcc_for 80 -include config.h "${words[@]}" -c a.cu
    expect hit
    cmp a.o first.o
  done
  echo '--threads 2 -DIDLE' >options.rsp
  nvcc_for 80 -include config.h --options-file options.rsp -c a.cu
  expect hit
}

@test "a -ccbin script and a shim folder with new names in every build are hits" {
  printf '#include <cmath>\nconst char *tag() { return SHIM; }\n' >a.cu
  build_with_shim() {
    local shim=$BATS_TEST_TMPDIR/shim.$1 script=$BATS_TEST_TMPDIR/ccbin.$1.sh
    mkdir -p "$shim/bits"
    printf '#define SHIM "%s"\n#include_next <bits/mathcalls.h>\n' "$2" >"$shim/bits/mathcalls.h"
    printf '#!/bin/sh\n%s g++ -isystem %s "$@"\n' "$3" "$shim" >"$script"
    chmod +x "$script"
    cubby nvcc -ccbin "$script" -MD -c a.cu
    expect_has "$2" a.o
    expect_has "$shim/bits/mathcalls.h" a.d
    rm -r "$shim" "$script"
  }
  build_with_shim 101 shim_one exec
  build_with_shim 20202 shim_one exec
  expect hit
  build_with_shim 303 shim_one ""
  expect hit
  build_with_shim 404 shim_two exec
  expect partial
}

@test "code that uses the list of architectures is compiled again, and explain says why" {
  echo '__global__ void k(int *p) { int list[] = {__CUDA_ARCH_LIST__}; *p = sizeof list; }' >a.cu
  nvcc_for 80 -c a.cu
  nvcc_for "80 90" -c a.cu
  expect_match "$(ran)" cicc:compute_80
  expect_match "$(cubby explain a.cu)" __CUDA_ARCH_LIST__
}

@test "an error that nvcc's front ends or ptxas find needs no second run" {
  mkdir src
  printf '#!/bin/sh\ncase "$*" in *src/*) echo >>runs ;; esac\nexec g++ "$@"\n' >host
  chmod +x host
  printf '#warning first\nvoid f() { int unused; }\nint both = nope;\n' >src/both.cu
  printf 'void f() { int unused; }\n#ifdef __CUDA_ARCH__\nint device = nope;\n#endif\n' >src/device.cu
  echo '__global__ void k(int *p) { __shared__ int a[1 << 20]; int unused; a[p[0]] = 1; p[1] = a[p[2]]; }' >src/ptxas.cu
  for unit in both device ptxas; do
    rm -f runs
    like_bare bypass "$unit.o" nvcc -ccbin ./host -MD -c "src/$unit.cu"
    expect bypass compile_error
    expect_equal "$(wc -l <runs)" 4 # Two passes with Cubby, and two without.
  done

  # The second architecture fails at once, and the first has its say after a long time.
  printf '%s\n' '#if __CUDA_ARCH__ == 800' '#include <cuda/std/complex>' '__device__ void f() { int unused; }' \
    '#elif __CUDA_ARCH__' 'int device = nope;' '#endif' >src/late.cu
  rm runs
  CUBBY_JOBS=3 like_bare bypass late.o nvcc -ccbin ./host -gencode=arch=compute_{80\,code=sm_80,90\,code=sm_90} -c src/late.cu
  expect_equal "$(wc -l <runs)" 6
}

@test "a compile error looks as it does without Cubby" {
  echo '__global__ void k() { undeclared(); }' >a.cu
  like_bare bypass a.o nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -c a.cu
  expect bypass compile_error
}

@test "clang can be the host compiler" {
  write_kernel a.cu
  for outcome in miss hit; do
    nvcc_for 80 -ccbin clang++ -MD -c a.cu
    expect "$outcome"
    expect_equal "$(last '.steps[-1].tool')" clang
    expect_has host_one a.o
  done
}

@test "verify does not disprove a host object that names the temporary folder" {
  write_kernel a.cu
  for option in -fsanitize=address -fstack-usage; do
    cubby nvcc "-Xcompiler=$option" -c a.cu
    CUBBY_VERIFY=1 cubby nvcc "-Xcompiler=$option" -c a.cu
    expect miss verified
  done
}

@test "without -o, the dependency file's target is the object, whatever is made" {
  echo '__attribute__((global)) void k() {}' >a.cu
  mkdir out
  nvcc -MMD -ptx -odir out a.cu
  mv out/a.d bare.d
  cubby nvcc -MMD -ptx -odir out a.cu
  expect miss
  cmp out/a.d bare.d
}
