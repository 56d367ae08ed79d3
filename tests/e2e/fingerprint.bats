#!/usr/bin/env bats
# A change to any one part of the toolchain is a miss, and is named.
load helpers
load gpu_helpers

# The names of the parts that differ between two fingerprints.
changed_parts() {
  jq -nr --slurpfile a "$1" --slurpfile b "$2" '[($a[0].parts - $b[0].parts)[].name] | join(", ")'
}

@test "the fingerprint names every part with its version" {
  needs nvcc hipcc
  cubby fingerprint --json nvcc -arch=sm_80 >nvcc.json
  expect_equal "$(jq -r '[.parts[].name] | join(", ")' nvcc.json)" \
    "target, glibc, libstdc++, host compiler, nvcc, device libraries, architectures"
  expect_match "$(nvcc --version)" "V$(jq -r '.parts[] | select(.name == "nvcc").version' nvcc.json)"
  expect_equal "$(jq -r '.parts[] | select(.name == "nvcc").files[].path | sub(".*/"; "")' nvcc.json | xargs)" \
    "nvcc cudafe++ cicc ptxas fatbinary"
  run -0 cubby fingerprint hipcc --offload-arch=gfx906 -c absent.hip
  expect_match "$output" "$(getconf GNU_LIBC_VERSION | cut -d' ' -f2)"
  expect_match "$output" clang-offload-bundler
  expect_match "$output" gfx906
  expect_equal "$(ls)" nvcc.json
}

@test "g++ 11 against 12 is a miss, alone and under nvcc" {
  needs nvcc g++-11 g++-12
  write_kernel a.cu
  echo 'int v;' >a.cpp
  for version in 11 12; do
    like_bare miss a.o "g++-$version" -c a.cpp
    nvcc_for 80 -ccbin "g++-$version" -c a.cu
    expect miss
  done
  expect miss toolchain_changed
  expect_match "$(cubby explain)" "libstdc++ 12.2 here, 11.3 in the previous compile"
}

@test "CUDA 12 against 13 is a miss" {
  needs cuda-12 cuda-13
  write_kernel a.cu
  NVCC=${TEST_CUDA12:?}/bin/nvcc nvcc_for 80 -c a.cu
  nvcc_for 80 -c a.cu
  expect miss toolchain_changed
  [[ $(last .reason) =~ nvcc\ 13[0-9.]*\ here,\ 12 ]]
}

# edited_header_misses PART HEADER OPTION... appends a comment, which leaves the text as it is.
edited_header_misses() {
  local part=$1 header=$2
  shift 2
  needs nvcc
  printf '#include <cstdio>\n#include <utility>\n' | tee a.cpp >a.cu
  cubby g++ "$@" -c a.cpp
  nvcc_for 80 "$@" -c a.cu
  cubby fingerprint --json g++ "$@" >before.json
  echo '/* patched */' >>"$header"
  cubby fingerprint --json g++ "$@" >after.json
  expect_equal "$(changed_parts before.json after.json)" "$part"
  cubby g++ "$@" -c a.cpp
  expect miss toolchain_changed
  nvcc_for 80 "$@" -c a.cu
  expect miss toolchain_changed
  [[ $(last .reason) == "$part "*" other contents"* ]]
}

@test "an edited libstdc++ header is a miss" {
  cp -r "/usr/include/c++/$(gcc -dumpversion)" libstdc++
  edited_header_misses libstdc++ libstdc++/bits/stl_pair.h -isystem "$PWD/libstdc++"
}

@test "an edited glibc header is a miss" {
  mkdir glibc
  cp /usr/include/{features,stdio,unistd}.h glibc
  edited_header_misses glibc glibc/stdio.h -isystem "$PWD/glibc"
}

@test "another device library is a miss" {
  needs hipcc
  write_kernel a.hip
  cp -rL "$(cubby fingerprint --json hipcc --offload-arch=gfx906 |
    jq -r '.parts[] | select(.name == "device libraries").files[0].path')" bitcode
  export DEVICE_LIB_PATH=$PWD/bitcode HIP_DEVICE_LIB_PATH=$PWD/bitcode
  hipcc_for 906 -c a.hip
  cp bitcode/oclc_unsafe_math_on.bc bitcode/oclc_unsafe_math_off.bc
  hipcc_for 906 -c a.hip
  expect miss toolchain_changed
  expect_match "$(last .reason)" "device libraries"
}

@test "another architecture shares no device code" {
  needs nvcc hipcc
  write_kernel a.cu
  nvcc_for 80 -c a.cu
  nvcc_for 90 -c a.cu
  expect_equal "$(ran)" "cicc:compute_90 fatbinary gcc ptxas:sm_90"
  expect_match "$(last .reason)" "architectures compute_90 sm_90 here, compute_80 sm_80 in"
  write_kernel a.hip
  hipcc_for 906 -c a.hip
  hipcc_for 908 -c a.hip
  expect miss architectures_changed
  expect_has gfx908 a.o
  expect_lacks gfx906 a.o
}

@test "another shared library of the compiler is a miss" {
  echo 'int v;' >a.c
  mkdir lib
  cp -L "$(ldd "$(gcc -print-prog-name=cc1)" | awk '/libgmp/ { print $3 }')" lib
  cubby gcc -c a.c
  LD_LIBRARY_PATH=$PWD/lib like_bare hit a.o gcc -c a.c
  echo patched >>lib/libgmp.so.10
  LD_LIBRARY_PATH=$PWD/lib like_bare miss a.o gcc -c a.c
  expect miss toolchain_changed
}
