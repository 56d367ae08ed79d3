#!/usr/bin/env bats
# Whatever changes HIP's code object, or the back end's messages, must change the back end's key. All
# variants of a test go into one store, so each is tried against every earlier one. A release of
# clang is listed in client/drivers/clang_probe.c once it has passed this file.
load helpers
load cutoff
load cutoff_hip

setup() {
  hip_setup
  WHOLE=("${HIP[@]}")
  HIP+=(--cuda-device-only --no-gpu-bundle-output) # The host's side would double the time.
}

# on_unit LAUNCHER OUTPUT [OPTION...]
on_unit() {
  "$1" "${HIP[@]}" "--offload-arch=${ARCH:-gfx90a}" -cuid=given -include runtime.h "${@:3}" \
    -c k.hip -o k.o 2>"$2.err" || fail "$(<"$2.err")"
  mv k.o "$2.o"
}

compare_with_bare() {
  on_unit env bare "$@"
  diff bare.err cut.err
  cmp bare.o cut.o
}

# compile [OPTION...] compiles k.hip through Cubby and bare, for the same object and messages.
compile() {
  on_unit cubby cut "$@"
  compare_with_bare "$@"
}

# The same, but it spares the bare run where the device's compiler has run anyway.
try() {
  on_unit cubby cut "$@"
  [[ $(tail -n 1 "$CUBBY_LOG") == *'"steps":[{"tool":"clang","arch":"'"${ARCH:-gfx90a}"'","outcome":"local"'* ]] ||
    compare_with_bare "$@"
}

# An edit that moves every line of k.hip, and leaves its device code alone.
edit_host() { sed -i "1i int host_only_$((++EDITS));" k.hip; }

expect_cut_off() { expect_equal "$(cut_off)" "clang:${ARCH:-gfx90a}"; }
expect_in_full() { expect_match "$(ran)" "clang:${ARCH:-gfx90a}"; }

# variants TEMPLATE [OPTION...] puts each line of its input in the place of @@. A variant that is
# silent is kept. The last one must also hit after an edit, which shows that the cut-off was at work.
variants() {
  local variant
  while IFS= read -r variant; do
    echo "variant: $variant"
    printf '%b\n' "${1//@@/"$variant"}" >k.hip
    try "${@:2}"
    expect_equal "$(<cut.err)" ""
  done
  edit_host
  compile "${@:2}"
  expect_cut_off
}

@test "attributes of kernels" {
  variants '__global__ void @@ k(int *p) { p[p[1]] = p[0]; }' <<'END'

A(amdgpu_flat_work_group_size(1, 128))
A(amdgpu_flat_work_group_size(1, 256))
A(amdgpu_waves_per_eu(1, 2))
A(amdgpu_waves_per_eu(1, 4))
A(optnone)
A(minsize)
A(aligned(1024))
A(section("kernels"))
A(weak)
A(used)
END
  variants '__global__ void A(@@) k(int *p) { p[p[1]] = p[0]; }' -Wno-deprecated <<'END'
amdgpu_num_sgpr(32)
amdgpu_num_vgpr(32)
END
}

@test "attributes of parameters, and linkage" {
  variants 'struct S { int a[8]; };\n@@ { p[0] = q[0]; p[1] = q[0] + s.a[q[1]]; }\nvoid *h() { return (void *)k; }' <<'END'
__global__ void k(int *p, const int *q, S s)
__global__ void k(int *__restrict__ p, const int *__restrict__ q, S s)
__global__ void k(int *p, const int *q A(align_value(64)), S s)
__global__ void k(volatile int *p, const int *q, S s)
static __global__ void k(int *p, const int *q, S s)
extern "C" __global__ void k(int *p, const int *q, S s)
END
}

@test "attributes of device functions" {
  variants '@@ __device__ int f(int *p) { int s = 0; for (int i = 0; i < p[0]; i++) s += p[i] * s; return s; }\n__global__ void k(int *p) { p[1] = f(p) + f(p); }' <<'END'

static
inline A(always_inline)
A(noinline)
A(noinline, pure)
A(noinline, const)
A(noinline, cold)
A(noinline, not_tail_called)
A(used)
A(weak)
END
}

@test "variables" {
  variants '@@;\n__global__ void k(int *p) { p[0] = v[p[1]]; }' <<'END'
__device__ int v[4]
__device__ int v[8]
__device__ int v[4] = {1}
__device__ int v[4] = {2}
__device__ const int v[4] = {2}
__device__ volatile int v[4]
__device__ A(aligned(64)) int v[4]
__device__ A(section("cells")) int v[4]
static __device__ int v[4]
static __device__ int v[4]; void *host() { return v; }
namespace { __device__ int v[4]; }
__constant__ int v[4]
__managed__ int v[4]
static __managed__ int v[4]
__shared__ int v[4]
extern __shared__ int v[]
__device__ int v[4], unused
__device__ int unused, v[4]
__device__ int v[4]; __device__ A(used) void unused() {}
END
}

@test "pragmas" {
  variants '__global__ void k(float *p, int n) {\n@@\nfor (int i = 0; i < n; i++) p[i] = p[i] * p[i + n] + 1 + p[0] + 2; }' <<'END'

#pragma unroll 2
#pragma unroll 8
#define N 3\n#pragma unroll N
#define N 5\n#pragma unroll N
#pragma nounroll
#pragma clang fp contract(off)
#pragma clang fp contract(on)
#pragma clang fp reassociate(on)
#pragma STDC FP_CONTRACT OFF
__builtin_assume(n < 3);
__builtin_assume(n < 9);
p = (float *)__builtin_assume_aligned(p, 16);
if (n & 3) __builtin_unreachable();
if (__builtin_expect(n == 7, 0)) __builtin_amdgcn_s_sleep(1);
if (__builtin_expect(n == 7, 1)) __builtin_amdgcn_s_sleep(1);
END
  variants '@@\nstruct S { char c; int i; };\n__global__ void k(S *p) { p[1].i = p[0].c; }' <<'END'

#pragma pack(1)
#pragma pack(2)
#pragma clang optimize off
#pragma clang section text="kernels"
END
}

@test "built-ins that ask where they are" {
  variants '__device__ const char *name;\n__device__ int at(int line = __builtin_LINE()) { return line; }\n__global__ void k(int *p) { @@; }' <<'END'
*p = __LINE__
\n*p = __LINE__
*p = __builtin_LINE()
\n\n*p = __builtin_LINE()
\n\n\n*p = at()
\n\n\n\n*p = at()
*p = __builtin_COLUMN()
*p =  __builtin_COLUMN()
name = __builtin_FILE()
\n#line 1 "other.hip"\nname = __builtin_FILE()
\n#line 1 "third.hip"\nname = __FILE__
name = __func__
name = __PRETTY_FUNCTION__
name = "!srcloc !1"
*p = __COUNTER__
*p = __COUNTER__ + __COUNTER__
END
}

@test "a path in the device code stays with its checkout" {
  for checkout in one two; do
    mkdir -p "$checkout/.git"
    echo '__device__ const char *name; __global__ void k() { name = __FILE__; }' >"$checkout/k.hip"
    like_bare miss k.o "${HIP[@]}" --offload-arch=gfx90a -cuid=given -include runtime.h -c "$checkout/k.hip" -o k.o
  done
}

@test "arithmetic, memory and assembly" {
  variants '__global__ void k(float *p, int *q) { @@; }' <<'END'
p[0] = p[1] * p[2] + p[3]
p[0] = __builtin_fmaf(p[1], p[2], p[3])
p[0] = p[1] / p[2]
p[0] = p[1] * __builtin_amdgcn_rcpf(p[2])
p[0] = 0.0f
p[0] = -0.0f
p[0] = __builtin_nontemporal_load(p + 1)
q[0] = q[1] * 2 / 2
q[0] = (unsigned)q[1] * 2 / 2
q[0] = __builtin_amdgcn_workitem_id_x()
q[0] = __builtin_amdgcn_workitem_id_y()
__hip_atomic_fetch_add(q, 1, __ATOMIC_RELAXED, 4)
__hip_atomic_fetch_add(q, 1, __ATOMIC_SEQ_CST, 4)
__hip_atomic_fetch_add(q, 1, __ATOMIC_SEQ_CST, 5)
__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent")
__builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup")
p[0] = 1; q[0] = 2; p[1] = p[0]
p[0] = 1; *(float *)q = 2; p[1] = p[0]
__shared__ int a[9]; a[q[0]] = 1; q[1] = a[q[2]]
int a[99]; a[q[0]] = 1; q[1] = a[q[2]]
alignas(64) int a[99]; a[q[0]] = 1; q[1] = a[q[2]]
asm("v_mov_b32 %0, 1" : "=v"(q[0]))
asm("v_mov_b32 %0, 2" : "=v"(q[0]))
q[0] = q[1]; asm volatile(""); q[2] = q[1]
q[0] = q[1]; asm volatile("s_nop 0\\ns_nop 1" ::: "memory"); q[2] = q[1]
END
}

@test "lambdas, and kernels that only the host side names" {
  variants 'template <class F> __global__ void k(F f) { f(); }\nvoid h(int *p) { @@; }' <<'END'
k<<<1, 1>>>([=] __device__ { *p = 1; })
auto first = [=] __device__ {}; (void)first; k<<<1, 1>>>([=] __device__ { *p = 1; })
k<<<1, 1>>>([=] { *p = 1; }); k<<<1, 1>>>([=] { *p = 2; })
k<<<1, 1>>>([=] { *p = 2; }); k<<<1, 1>>>([=] { *p = 1; })
END
}

UNROLL='__global__ void k(int *p) {
#pragma clang loop unroll(full)
while (*p) { *p++ = 1; __builtin_amdgcn_s_barrier(); } }'
AVOIDED='__device__ A(warning("avoid"), optnone) void bad() {} __global__ void k() { bad(); }'
ASSEMBLY='__global__ void k() { asm volatile(".warning"); }'

@test "a back end's warning keeps its place" {
  for code in "$UNROLL" "$AVOIDED" "$ASSEMBLY"; do
    echo "$code" >k.hip
    compile
    [ -s cut.err ]
    edit_host
    compile
    expect_in_full
  done
}

@test "a back end's warning is printed once nothing hides it" {
  off='#pragma clang diagnostic ignored "-Wpass-failed"'
  push='#pragma GCC diagnostic push' pop='#pragma GCC diagnostic pop'
  printf '%s\n' "$push" "$off" "$UNROLL" "$pop" >k.hip
  compile
  sed -i '1i // a comment' k.hip
  compile
  expect_cut_off
  printf '%s\n' "$push" "$off" "$pop" "$UNROLL" >k.hip
  compile
  expect_has Wpass-failed cut.err

  # An instance stands where its template was last declared.
  printf '%s\n' "$push" "$off" "template <class T> ${UNROLL/int/T}" "$pop" \
    'void *h() { return (void *)k<int>; }' >k.hip
  compile
  sed -i '$i template <class T> __global__ void k(T *p);' k.hip
  compile
  [ -n "${TEST_CLANG-}" ] || expect_has Wpass-failed cut.err # From clang 18, the definition counts.

  echo "$UNROLL" >k.hip
  compile -Wno-pass-failed
  sed -i "1i ${off/ignored/warning}" k.hip
  compile -Wno-pass-failed
  expect_has Wpass-failed cut.err
}

@test "a system header hides only the assembler's warnings, and only while it is one" {
  mkdir library
  echo '#include <kernel.h>' >k.hip
  for code in "$UNROLL" "$AVOIDED"; do
    echo "$code" >library/kernel.h
    compile -isystem library
    [ -s cut.err ]
  done
  for statement in '".warning"' '"v_sqrt_f64 v[0:1], 3.1"' '"s_nop 0" ::: "exec"'; do
    echo "__global__ void k() { asm volatile($statement); }" >library/kernel.h
    compile -isystem library
    compile -Ilibrary
    expect_in_full
    [ -s cut.err ]
  done
}

@test "assembly that reads a file compiles in full, even if that is a source" {
  printf '%s\n' '__global__ void k() { asm volatile(".inc" "bin \"k.hip\", 0, 8"); }' >k.hip
  compile
  edit_host
  compile
  expect_in_full
}

@test "options" {
  cat >k.hip <<'END'
__device__ float cell;
__device__ float f(const float *q) { return __builtin_sqrtf(q[1] / q[8]) * q[9] + q[0] + cell; }
__global__ void k(float *p, const float *q, char *c, int n) {
#pragma clang fp contract(off)
  for (int i = 0; i < n; i++) p[i] = f(q + i) * p[i] + c[i] + (n + 1 > n);
}
END
  while read -ra options; do
    echo "options: ${options[*]}"
    try "${options[@]}"
    edit_host
    compile "${options[@]}"
    expect_cut_off
  done <<'END'
-O0
-O1
-Os
-std=c++20 -fPIC -fno-exceptions -fvisibility=hidden -Wall -Werror
-ffast-math
-ffp-contract=fast
-ffp-contract=off
-fgpu-flush-denormals-to-zero
-fno-hip-fp32-correctly-rounded-divide-sqrt
-fwrapv -funsigned-char -fno-strict-aliasing
-fno-unroll-loops -fno-slp-vectorize
-ffunction-sections -fdata-sections
-munsafe-fp-atomics
-mcode-object-version=4
--gpu-max-threads-per-block=256
-mllvm -amdgpu-scalarize-global-loads=false
END
  for arch in gfx906 gfx90a:xnack+ gfx90a:xnack- gfx1030; do
    ARCH=$arch try
    ARCH=$arch expect_in_full
  done
}

@test "options that record places, or leave the code to the link, compile in full" {
  echo '__global__ void k(int *p) { *p = 1; }' >k.hip
  for option in -g -gline-tables-only -fgpu-rdc -Rpass-analysis=kernel-resource-usage \
    -fsave-optimization-record; do
    try "$option"
    edit_host
    try "$option"
    expect_in_full
  done
}

@test "host and device agree on every name, although their ids differ" {
  cat >k.hip <<'END'
#include "runtime.h"
static __device__ int cell;
static __managed__ int managed;
namespace { __constant__ int constant; __global__ void hidden() { cell = constant + managed; } }
void *host() { hidden<<<1, 1>>>(); return managed ? &cell : &constant; }
END
  HIP=("${WHOLE[@]}")
  names() { grep -aoE '_Z[A-Za-z0-9_.]+' "$1" | sed 's/__hip_cuid.*//' | sort -u; }
  "${HIP[@]}" --offload-arch=gfx90a -c k.hip -o bare.o
  cubby "${HIP[@]}" --offload-arch=gfx90a -c k.hip -o k.o
  expect_equal "$(names k.o)" "$(names bare.o)"
  edit_host
  like_full k.o "${HIP[@]}" --offload-arch=gfx90a -c k.hip -o k.o
  expect_cut_off
}

@test "where the link generates the code, the bitcode keeps its places" {
  [[ ${TEST_CLANG-} == *-2[2-9] ]] || skip "the new driver does that from clang 22 on"
  HIP=("${WHOLE[@]}" --offload-new-driver -foffload-lto)
  variants '__global__ void @@' <<'END'
k(int *p) { asm volatile("s_nop 0"); }
 k(int *p) { asm volatile("s_nop 0"); }
k(int *p) { *p = 1; }
k(int *p) { *p = 2; }
A(amdgpu_flat_work_group_size(1, 128)) k(int *p) { *p = 2; }
END
  expect_equal "$(ran)" clang
  like_full k.o "${HIP[@]}" --offload-arch=gfx90a -include runtime.h -c k.hip -o k.o
  edit_host
  like_full k.o "${HIP[@]}" --offload-arch=gfx90a -include runtime.h -c k.hip -o k.o
  expect_cut_off
  mkdir other
  cp k.hip other
  like_bare miss k.o "${HIP[@]}" --offload-arch=gfx90a -cuid=given -include runtime.h -c other/k.hip -o k.o
}

@test "with HIP's own headers and device libraries" {
  [ -z "${TEST_CLANG-}" ] || skip "only hipcc knows where they are"
  HIP=(hipcc)
  : >runtime.h
  variants '#include <hip/hip_runtime.h>\n#include <cassert>\n@@' <<'END'
__global__ void k(float *p) { *p = sinf(p[threadIdx.x]); }
__global__ void k(float *p) { *p = __sinf(p[threadIdx.x]); }
__global__ void k(float *p) { assert(*p); }
\n__global__ void k(float *p) { assert(*p); }
__global__ void k(float *p) { atomicAdd(p, 1); }
__global__ void __launch_bounds__(64) k(float *p) { atomicAdd(p, 1); }
END
}
