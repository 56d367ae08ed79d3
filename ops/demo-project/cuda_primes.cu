#include "answers.h"
#include "numbers.h"

__global__ void count_primes(unsigned limit, unsigned *result)
{
    unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < limit && is_prime(n))
        atomicAdd(result, 1);
}

Answer cuda_primes(unsigned limit)
{
    unsigned *result = nullptr, value = 0;
    bool ran = cudaMalloc(&result, sizeof value) == cudaSuccess && cudaMemset(result, 0, sizeof value) == cudaSuccess;
    if (ran) {
        count_primes<<<(limit + 255) / 256, 256>>>(limit, result);
        ran = cudaGetLastError() == cudaSuccess && cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost) == cudaSuccess;
    }
    (void)cudaFree(result);
    return ran ? Answer{value, "the GPU"} : Answer{cpu_primes(limit).value, "the CPU, for want of a GPU"};
}
