# shellcheck shell=bash
# For the tests of early cut-off in HIP. Needs helpers.bash. TEST_CLANG may name a
# clang to use in place of hipcc. It needs nothing of ROCm.

hip_setup() {
  cubby_setup
  [ -n "${TEST_CLANG-}" ] || needs hipcc
  export CUBBY_EARLY_CUTOFF=always
  FULL=$BATS_TEST_TMPDIR/full
  STORES+=("$FULL")
  # shellcheck disable=SC2034 # For the tests.
  HIP=("${TEST_CLANG:-hipcc}" -O3 -std=c++17 -nogpuinc -nogpulib)
  write_runtime >runtime.h
}

# The least of HIP's headers. With the real ones, a compile takes ten times as long.
write_runtime() {
  cat <<'END'
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))
#define A(...) __attribute__((__VA_ARGS__))
struct dim3 { unsigned x, y, z; dim3(unsigned n = 1) : x(n), y(1), z(1) {} };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct stream *);
extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, struct stream * = nullptr);
END
}
