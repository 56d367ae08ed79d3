#!/usr/bin/env bats
# Device links, copies of one toolkit, and HIP's side files, each beside a change that must miss.
load helpers
load gpu_helpers

setup() {
  cubby_setup
  export TMPDIR=$HOME # Otherwise a toolkit in the test's folder would pass for a temporary one.
}

# links OUTCOME OPTION... links the device code, and compares it with what nvcc alone gives.
links() {
  local outcome=$1
  shift
  nvcc -arch=sm_80 "$@" -o bare.o
  rm -f link.o
  cubby nvcc -arch=sm_80 "$@" -o link.o
  expect "$outcome"
  expect_equal "$(section .nv_fatbin link.o)" "$(section .nv_fatbin bare.o)"
}

# library FILE FACTOR OPTION... makes an archive with one device function.
library() {
  echo "__device__ int g(int x) { return x * $2; }" >g.cu
  nvcc -arch=sm_80 "${@:3}" -dc g.cu
  rm -f "$1"
  ar rc "$1" g.o
}

device_link() {
  echo '__device__ int g(int); __global__ void k(int *p) { *p = g(*p); }' >k.cu
  nvcc -arch=sm_80 "$@" -dc k.cu
  mkdir near far
  library far/libg.a 3 "$@"
  local command=("$@" -dlink k.o -Lnear -Lfar -lg)
  links miss "${command[@]}"
  links hit "${command[@]}"
  library far/libg.a 5 "$@"
  links miss "${command[@]}"
  library near/libg.a 7 "$@"
  links miss "${command[@]}"

  rm near/libg.a far/libg.a
  run ! cubby nvcc -arch=sm_80 "${command[@]}" -o link.o
  expect bypass compile_error
}

@test "a device link is a hit until an archive changes, or another is found before it" {
  device_link
  cubby nvcc -arch=sm_80 k.o g.o -shared -Xcompiler -fPIC -lib -o all.a
  expect bypass link
}

@test "so is one with link-time optimisation" {
  needs cuda-12
  PATH=$TEST_CUDA12/bin:$PATH device_link -dlto
}

@test "a device link takes its objects from a file of options, and a fresh runner gets its result" {
  echo '__global__ void k(int *p) { *p = 1; }' >k.cu
  nvcc -arch=sm_80 -dc k.cu
  echo k.o >objects.rsp
  start_server --workers 0
  links miss -dlink --options-file objects.rsp
  new_client
  links hit -dlink --options-file objects.rsp
  sed -i s/1/2/ k.cu
  nvcc -arch=sm_80 -dc k.cu
  links miss -dlink --options-file objects.rsp
}

# Makes the toolkits a/tk and b/tk, each with a header of its own, and enters a checkout.
two_toolkits() {
  local prefix
  for prefix in a b; do
    mkdir "$prefix"
    (cd "$prefix" && private_toolkit)
    mkdir "$prefix/tk/extra"
    echo "$1" >"$prefix/tk/extra/own.h"
    # shellcheck disable=SC2016 # nvcc expands this.
    sed -i '/^INCLUDES/s|$| "-I$(_HERE_)/../extra"|' "$prefix/tk/bin/nvcc.profile"
  done
  TOP=$PWD
  mkdir -p project/.git
  cd project || return
  printf '#include <own.h>\n__global__ void k(float *p) { *p = sinf(f(*p)); }\n' >k.cu
}

with() { cubby "$TOP/$1/tk/bin/nvcc" -arch=sm_80 "${@:2}" -c k.cu; }

@test "two copies of a toolkit share every step, until one of them is changed" {
  two_toolkits '__device__ float f(float x) { int idle; return x; }'
  with a 2>/dev/null
  with b 2>said
  expect hit
  expect_has "$TOP/b/tk/bin/../extra/own.h" said
  expect_lacks "$TOP/a/" said
  mv k.o served.o
  CUBBY_RECACHE=1 with b 2>/dev/null
  cmp served.o k.o

  sed -i 's/return x/return -x/' "$TOP/b/tk/extra/own.h"
  with b 2>/dev/null
  expect_match "$(ran)" ptxas
}

@test "an object that names its toolkit is not shared with a copy, but with another checkout" {
  two_toolkits '__device__ float f(float x) { return x + __FILE__[(int)x]; } const char *at = __FILE__;'
  with a
  with b
  expect_has "$TOP/b/tk" k.o
  expect_lacks "$TOP/a/tk" k.o

  export CUBBY_PATHS=relative
  with a
  with b
  expect hit
  expect_has cuda/bin/../extra/own.h k.o
  expect_lacks "$TOP" k.o
  with a -lineinfo -g
  with b -lineinfo -g
  expect_match "$(ran)" ptxas
  expect_has "$TOP/b/tk" k.o
  expect_lacks "$TOP/a/tk" k.o

  cp -r "$TOP/project" "$TOP/other"
  cd "$TOP/other"
  echo '// An edit that no step sees.' >>k.cu
  with b -lineinfo -g
  expect hit
}

@test "two copies of clang and of the device libraries share HIP's steps" {
  needs hipcc-15
  local llvm=/usr/lib/llvm-15 libraries prefix
  libraries=$(dirname "$(hipcc --offload-arch=gfx906 -### -c -x hip /dev/null 2>&1 | grep -o '/[^"]*/ocml.bc' | head -n 1)")
  for prefix in a b; do
    mkdir -p "$prefix/bin"
    cp "$llvm/bin/clang" "$prefix/bin"
    ln -s "$llvm/bin/lld" "$llvm/bin/clang-offload-bundler" "$prefix/bin"
    ln -s "$llvm/lib" "$prefix"
    cp -r "$libraries" "$prefix/bitcode"
  done
  mkdir -p project/.git
  cd project
  echo 'extern "C" __attribute__((device)) float __ocml_sin_f32(float);
    __attribute__((device, used)) float f(float x) { return __ocml_sin_f32(x); }' >k.hip
  hip() {
    local top=${PWD%/*}/$2
    like_bare "$1" k.o "$top/bin/clang" --offload-arch=gfx906 -nogpuinc -cuid=given \
      "--hip-device-lib-path=$top/bitcode" -O2 -c k.hip
  }
  hip miss a
  hip hit b
  cp ../b/bitcode/oclc_finite_only_{on,off}.bc
  hip miss b
}

@test "HIP with optimisation records is cached, with the records" {
  write_kernel a.hip
  set -- hipcc --offload-arch=gfx906 -O2 -fsave-optimization-record -cuid=given -c a.hip
  "$@"
  mkdir bare
  mv ./*.opt.yaml bare
  for outcome in miss hit; do
    cubby "$@"
    expect "$outcome"
    for file in bare/*; do cmp "$file" "${file#bare/}"; done
    rm ./*.opt.yaml
  done
}

@test "a CUDA unity source is shared between checkouts" {
  for checkout in one two; do
    mkdir -p "$checkout/.git"
    write_kernel "$checkout/a.cu"
    echo "#include \"$PWD/$checkout/a.cu\"" >"$checkout/unity.cu"
    (cd "$checkout" && CUBBY_PATHS=relative cubby nvcc -lineinfo -c "$PWD/unity.cu")
  done
  expect hit
  expect_lacks "$PWD/one" two/unity.o
}

@test "a check of syntax runs on a worker, is shared, and passes verify" {
  echo 'int f(void) { int idle; return 1; }' >a.c
  gcc -Wall -fsyntax-only a.c 2>bare
  checks() {
    cubby gcc -Wall -fsyntax-only a.c 2>said
    cmp bare said
    expect "$@"
  }
  start_server
  CUBBY_EXEC=remote checks miss
  expect_equal "$(last '.steps[0].outcome')" remote
  new_client
  checks hit
  CUBBY_VERIFY=1 checks miss verified
}

@test "relocatable units with one base name and one first symbol have ids of their own" {
  # id_of FOLDER SOURCE OUTCOME
  id_of() {
    (cd "$1" && cubby nvcc -arch=sm_80 -dc "$PWD/$2" -o k.o)
    expect "$3"
    nm "$1/k.o" | grep -o '__fatbinwrap.*' >>ids
  }
  mkdir -p {one,two,copy}/{.git,add,mul}
  echo 'extern "C" int version() { return 1; } __global__ void k(int *p) { *p = 1; }' |
    tee one/{add,mul}/k.cu >copy/add/k.cu
  sed 's/p = 1/p = 2/' one/add/k.cu >two/add/k.cu
  id_of one add/k.cu miss
  id_of copy add/k.cu hit
  id_of one mul/k.cu partial
  id_of two add/k.cu miss
  expect_equal "$(sort -u ids | wc -l)" 3
}
