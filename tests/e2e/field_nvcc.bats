#!/usr/bin/env bats
# Field cases for nvcc.
load helpers
load compiles
load field
load gpu_helpers
all_need nvcc

kernel() { echo "__global__ void $1(int *p) { *p = 1; }"; }

@test "a repeat keeps its object and warning, and a source edit is noticed" {
  for name in kern_one kern_two; do
    echo "__global__ void $name(int *p) { int idle; *p = 1; }" >a.cu
    misses_then_hits nvcc -c a.cu -o a.o
    expect_has $name a.o
    expect_has idle messages
  done
}

@test "an -arch=native object is not reused for another GPU" {
  private_toolkit
  rm tk/bin/__nvcc_device_query
  printf '#!/bin/sh\ncat "%s/gpu"\n' "$PWD" | write_script tk/bin/__nvcc_device_query
  printf '#define S(x) #x\n#define T(x) S(x)\nconst char *tag() { return "built_for_" T(__CUDA_ARCH_LIST__); }\n' >a.cu
  for gpu in 75 86; do
    printf %s $gpu >gpu
    misses_then_hits "$PWD/tk/bin/nvcc" -arch=native -c a.cu -o a.o
    expect_has built_for_${gpu}0 a.o
  done
}

@test "the host compiler that NVCC_CCBIN names makes the object" {
  needs g++-11 g++-12
  version_tag a.cu
  for major in 11 12; do
    NVCC_CCBIN=$(command -v g++-$major) misses_then_hits nvcc -c a.cu -o a.o
    expect_has major_$major a.o
  done
}

@test "the host compiler that PATH leads to makes the object" {
  needs g++-11 g++-12
  version_tag a.cu
  for major in 11 12; do
    mkdir v$major
    ln -s "$(command -v gcc-$major)" v$major/gcc
    ln -s "$(command -v g++-$major)" v$major/g++
    PATH=$PWD/v$major:$PATH misses_then_hits nvcc -c a.cu -o a.o
    expect_has major_$major a.o
  done
}

@test "a hit under another output name writes nvcc's dependency file, with host-only headers" {
  echo '#define H 1' >host.h
  printf '#ifndef __CUDA_ARCH__\n#include "host.h"\n#endif\nint v = 1;\n' >a.cu
  command=(nvcc --generate-dependencies-with-compile -c a.cu --dependency-output)
  "${command[@]}" two.d -o two.o
  mv two.d want.d
  misses "${command[@]}" one.d -o one.o
  hits "${command[@]}" two.d -o two.o
  expect_has host.h two.d
  diff want.d two.d
}

@test "device link-time optimisation compiles" {
  kernel kern_lto >a.cu
  misses_then_hits nvcc -arch=sm_75 -dlto -dc a.cu -o a.o
  expect_has kern_lto a.o
}

@test "options from NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS reach the object" {
  kernel NAME >a.cu
  misses nvcc -c a.cu -o a.o
  NVCC_PREPEND_FLAGS=-DNAME=kern_pre misses_then_hits nvcc -c a.cu -o a.o
  expect_has kern_pre a.o
  NVCC_APPEND_FLAGS=-DNAME=kern_app misses_then_hits nvcc -c a.cu -o a.o
  expect_has kern_app a.o
  hits nvcc -c a.cu -o a.o
  expect_has NAME a.o
}

@test "an edit that only the host pass sees changes the object" {
  for tag in host_one host_two; do
    printf '#ifndef __CUDA_ARCH__\nconst char *tag() { return "%s"; }\n#endif\n' $tag >a.cu
    kernel kern_beside_host >>a.cu
    misses_then_hits nvcc -c a.cu -o a.o
    expect_has $tag a.o
  done
}

@test "--keep leaves the intermediate files on a repeat too" {
  kernel kern_kept >a.cu
  mkdir mid
  misses_anywhere nvcc --keep --keep-dir=mid -c a.cu -o a.o
  expect_has kern_kept mid/a.ptx
  mv mid first
  mkdir mid
  repeats nvcc --keep --keep-dir=mid -c a.cu -o a.o
  diff -r first mid
}

@test "an edited --options-file changes the object" {
  echo 'int only_fn() { return 1; }' >a.cu
  echo -O1 >o.rsp
  misses_then_hits nvcc --options-file o.rsp -c a.cu -o a.o
  expect_lacks .text._Z7only_fnv a.o
  echo -O1 -Xcompiler=-ffunction-sections >o.rsp
  misses_then_hits nvcc --options-file o.rsp -c a.cu -o a.o
  expect_has .text._Z7only_fnv a.o
}

@test "an object can hold PTX alone" {
  kernel kern_virtual >a.cu
  misses_then_hits nvcc -gencode arch=compute_90,code=compute_90 -Xfatbin=-compress=false -c a.cu -o a.o
  expect_has '.target sm_90' a.o
}

@test "another ptxas under an unchanged nvcc changes the device code" {
  private_toolkit
  real=$(readlink -f tk/bin/ptxas)
  kernel kern_blank >a.cu
  command=("$PWD/tk/bin/nvcc" -gencode "arch=compute_75,code=sm_75" -Xfatbin=-compress=false -c a.cu -o a.o)
  for release in ptxas_rel1 ptxas_rel2; do
    rm tk/bin/ptxas
    # This ptxas signs its work by renaming the kernel.
    write_script tk/bin/ptxas <<SCRIPT
#!/bin/sh
for a; do case \$a in *.ptx) sed -i s/kern_blank/$release/g "\$a" ;; esac; done
exec "$real" "\$@"
SCRIPT
    misses_anywhere "${command[@]}"
    expect_has $release a.o
    misses_anywhere "${command[@]}"
    expect_equal "$(ran)" ptxas:sm_75
    expect_has $release a.o
  done
}

@test "spaces in paths, and quotes, spaces and commas in -D values reach the compiler intact" {
  mkdir 'my src' 'my out'
  echo 'const char *tag() { return WORDS "|" PAIR; }' >'my src/a b.cu'
  misses_then_hits nvcc '-DWORDS="two words"' '-DPAIR="x\,y"' -c 'my src/a b.cu' -o 'my out/a b.o'
  expect_has 'two words|x,y' 'my out/a b.o'
}

@test "identical -dc sources in two directories get distinct module ids and link together" {
  for folder in p q; do
    mkdir $folder
    pushd $folder
    printf 'static %s\nstatic struct R { R() { k<<<1, 1>>>(0); } } r;\n' "$(kernel k)" >u.cu
    misses_then_hits nvcc -dc u.cu -o u.o
    nm u.o | grep -o '__cudaRegisterLinkedBinary.*' >id
    popd
  done
  run -1 cmp -s p/id q/id
  echo 'int main() { return 0; }' >m.cpp
  nvcc p/u.o q/u.o m.cpp -o program
}

@test "host options that read or leave files of their own compile, and then hit" {
  kernel kern_ok >a.cu
  for option in -fprofile-use -save-temps; do
    misses_anywhere nvcc -Xcompiler=$option -c a.cu -o a.o
    repeats nvcc -Xcompiler=$option -c a.cu -o a.o
    expect_has kern_ok a.o
  done
}
