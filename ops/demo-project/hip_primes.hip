#include <hip/hip_runtime.h>

#include "answers.h"
#include "numbers.h"

__global__ void count_primes_hip(unsigned limit, unsigned *result)
{
    unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < limit && is_prime(n))
        atomicAdd(result, 1);
}

Answer hip_primes(unsigned limit)
{
    unsigned *result = nullptr, value = 0;
    bool ran = hipMalloc(&result, sizeof value) == hipSuccess && hipMemset(result, 0, sizeof value) == hipSuccess;
    if (ran) {
        count_primes_hip<<<(limit + 255) / 256, 256>>>(limit, result);
        ran = hipGetLastError() == hipSuccess && hipMemcpy(&value, result, sizeof value, hipMemcpyDeviceToHost) == hipSuccess;
    }
    (void)hipFree(result);
    return ran ? Answer{value, "the GPU"} : Answer{cpu_primes(limit).value, "the CPU, for want of a GPU"};
}
