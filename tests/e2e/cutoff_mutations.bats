#!/usr/bin/env bats
# Whatever changes the PTX must change cicc's intermediate form. All variants of a test go into one
# store, so each is tried against every earlier one. A release of CUDA is listed in
# client/drivers/nvcc_probe.c once it has passed this file.
load helpers
load cutoff

setup() { cutoff_setup; }

# The fatbin holds the PTX as well as the code. If VARIANT_OUTPUT is -c, the host side counts too.
compile() { like_full out nvcc -arch="${ARCH:-sm_90}" "${VARIANT_OUTPUT:--fatbin}" "$@" k.cu -o out; }

# variants TEMPLATE [OPTION...] puts each line of its input in the place of @@. The last one must also
# hit after its lines have moved, which shows that the cut-off was at work.
variants() {
  local variant
  while IFS= read -r variant; do
    echo "variant: $variant"
    printf '%b\n' "${1//@@/"$variant"}" >k.cu
    compile "${@:2}"
  done
  sed -i '1i int host_only;' k.cu
  compile "${@:2}"
  expect_match "$(cut_off)" cicc
}

@test "attributes of kernels" {
  variants 'struct S { int a[8]; };\n__global__ void @@ k(int *p, const S s) { p[threadIdx.x] = s.a[p[0]]; }' <<'END'

__launch_bounds__(128)
__launch_bounds__(256)
__launch_bounds__(128, 2)
__launch_bounds__(128, 4)
__launch_bounds__(128, 2, 4)
__maxnreg__(32)
__maxnreg__(40)
__cluster_dims__(2, 1, 1)
__cluster_dims__(1, 2, 1)
__attribute__((weak))
__attribute__((visibility("hidden")))
__attribute__((used))
END
}

@test "attributes of parameters, and linkage" {
  variants 'struct S { int a[8]; };\n@@ { p[0] = q[0]; p[1] = q[0] + s.a[q[1]]; }\nvoid *h() { return (void *)k; }' <<'END'
__global__ void k(int *p, const int *q, const S s)
__global__ void k(int *__restrict__ p, const int *__restrict__ q, const S s)
__global__ void k(int *p, const int *q, const __grid_constant__ S s)
__global__ void k(volatile int *p, const int *q, const S s)
static __global__ void k(int *p, const int *q, const S s)
extern "C" __global__ void k(int *p, const int *q, const S s)
END
}

@test "attributes of device functions" {
  variants '@@ __device__ int f(int *p) { int s = 0; for (int i = 0; i < p[0]; i++) s += p[i] * s; return s; }\n__global__ void k(int *p) { p[1] = f(p) + f(p); }' -rdc=true <<'END'

static
inline
__noinline__
static __noinline__
__forceinline__
__inline_hint__
__noinline__ __attribute__((pure))
__noinline__ __attribute__((const))
__noinline__ __nv_pure__
__noinline__ __attribute__((cold))
__attribute__((weak))
END
}

@test "variables" {
  VARIANT_OUTPUT=-c variants '@@;\n__global__ void k(int *p) { p[0] = v[p[1]]; }' <<'END'
__device__ int v[4]
__device__ int v[8]
__device__ int v[4] = {1}
__device__ int v[4] = {2}
__device__ const int v[4] = {2}
__device__ volatile int v[4]
__device__ __align__(64) int v[4]
static __device__ int v[4]
namespace { __device__ int v[4]; }
__constant__ int v[4]
__managed__ int v[4]
__shared__ int v[4]
extern __shared__ int v[]
extern __shared__ __align__(128) int v[]
__device__ int v[4], unused
__device__ int v[4], other
__device__ int unused, v[4]
__device__ int v[4]; __device__ void unused() {}
__device__ int v[4]; __device__ __attribute__((used)) void unused() {}
END
}

@test "pragmas" {
  variants '__global__ void k(float *p, int n) {\n@@\nfor (int i = 0; i < n; i++) p[i] = p[i] * p[i + 1] + 1; }' <<'END'

#pragma unroll
#pragma unroll 1
#pragma unroll 2
#pragma unroll 8
#pragma nounroll
asm volatile(".pragma \\"nounroll\\";");
__builtin_assume(n < 3);
__builtin_assume(n < 9);
p = (float *)__builtin_assume_aligned(p, 16);
if (n & 3) __builtin_unreachable();
if (__builtin_expect(n == 7, 0)) p[9] = sinf(p[8]);
if (__builtin_expect(n == 7, 1)) p[9] = sinf(p[8]);
END
  variants '@@\nstruct S { char c; int i; };\n__global__ void k(S *p) { p[1].i = p[0].c; }' <<'END'

#pragma pack(1)
#pragma pack(2)
END
}

@test "built-ins that ask where they are" {
  variants '#include <cassert>\n#include <cstdio>\n__device__ int at(int line = __builtin_LINE()) { return line; }\n__global__ void k(int *p) { @@; }' <<'END'
p[0] = __LINE__
\np[0] = __LINE__
p[0] = __builtin_LINE()
\n\np[0] = __builtin_LINE()
\n\n\np[0] = at()
\n\n\n\np[0] = at()
assert(p[0])
\nassert(p[0])
printf(__builtin_FILE())
\n#line 1 "other.cu"\nprintf(__builtin_FILE())
printf(__func__)
printf(__PRETTY_FUNCTION__)
p[0] = __COUNTER__
p[0] = (__COUNTER__, __COUNTER__)
END
}

@test "arithmetic, memory and assembly" {
  variants '__global__ void k(float *p, int *q) { @@; }' <<'END'
p[0] = p[1] * p[2] + p[3]
p[0] = __fadd_rn(__fmul_rn(p[1], p[2]), p[3])
p[0] = __fmaf_rz(p[1], p[2], p[3])
p[0] = p[1] / p[2]
p[0] = __fdividef(p[1], p[2])
p[0] = 0.0f
p[0] = -0.0f
p[0] = __ldg(p + 1)
p[0] = __ldcg(p + 1)
q[0] = q[1] * 2 / 2
q[0] = (unsigned)q[1] * 2 / 2
atomicAdd(q, 1)
atomicAdd_block(q, 1)
atomicAdd_system(q, 1)
p[0] = 1; q[0] = 2; p[1] = p[0]
p[0] = 1; *(float *)q = 2; p[1] = p[0]
asm("mov.u32 %0, %%laneid;" : "=r"(q[0]))
asm volatile("mov.u32 %0, %%laneid;" : "=r"(q[0]))
asm volatile("mov.u32 %0, %%warpid;" : "=r"(q[0]))
q[0] = q[1]; asm volatile(""); q[2] = q[1]
q[0] = q[1]; asm volatile("" ::: "memory"); q[2] = q[1]
__shared__ int a[9]; a[q[0]] = 1; q[1] = a[q[2]]
__shared__ int b[9]; b[q[0]] = 1; q[1] = b[q[2]]
int a[9]; a[q[0]] = 1; q[1] = a[q[2]]
alignas(32) int a[9]; a[q[0]] = 1; q[1] = a[q[2]]
END
}

@test "lambdas, and kernels that only the host side names" {
  VARIANT_OUTPUT=-c variants 'template <class F> __global__ void k(F f) { f(); }\nvoid h(int *p) { @@; }' --extended-lambda <<'END'
k<<<1, 1>>>([=] __device__ { *p = 1; })
\n\nk<<<1, 1>>>([=] __device__ { *p = 1; })
auto first = [=] __device__ {}; (void)first; k<<<1, 1>>>([=] __device__ { *p = 1; })
k<<<1, 1>>>([=] __host__ __device__ { *p = 1; })
k<<<1, 1>>>([=] __device__ { *p = 1; }); k<<<1, 1>>>([=] __device__ { *p = 2; })
END
}

@test "a back end's warning keeps its place" {
  echo '__global__ void k(int *p) { int local = p[0]; atomicAdd(&local, 1); p[1] = local; }' >k.cu
  compile
  [ -s cut.err ]
  sed -i '1i int host_only;' k.cu
  compile
  expect_match "$(ran)" cicc
}

@test "options" {
  cat >k.cu <<'END'
constexpr int twice(int x) { return 2 * x; }
__global__ void k(float *p, const float *q, char *c) {
  for (int i = 0; i < 8; i++) p[i] = sqrtf(q[i] / q[8]) * sinf(q[9]) + q[0] + c[0];
}
END
  while read -ra options; do
    echo "options: ${options[*]}"
    VARIANT_OUTPUT=-c compile "${options[@]}"
    sed -i "1i int host_$((++count));" k.cu
    VARIANT_OUTPUT=-c compile "${options[@]}"
    expect_match "$(cut_off)" cicc
  done <<'END'
-O3
-g
-std=c++20
--use_fast_math
--fmad=false
--ftz=true
--prec-div=false
--prec-sqrt=false
--restrict
--maxrregcount=32
--extra-device-vectorization
-rdc=true
--expt-relaxed-constexpr --extended-lambda -w
-Werror all-warnings -diag-suppress 177 --brief-diagnostics=true
-Xcompiler -funsigned-char
-ccbin clang++
END
  for arch in sm_75 sm_80 sm_90a sm_100 sm_120; do
    ARCH=$arch compile
    expect_match "$(ran)" cicc
  done
}
