#include "answers.h"
#include "numbers.h"

__global__ void longest_chain(unsigned limit, unsigned *result)
{
    unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
    if (n < limit)
        atomicMax(result, collatz_steps(n));
}

Answer cuda_collatz(unsigned limit)
{
    unsigned *result = nullptr, value = 0;
    bool ran = cudaMalloc(&result, sizeof value) == cudaSuccess && cudaMemset(result, 0, sizeof value) == cudaSuccess;
    if (ran) {
        longest_chain<<<(limit + 255) / 256, 256>>>(limit, result);
        ran = cudaGetLastError() == cudaSuccess && cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost) == cudaSuccess;
    }
    (void)cudaFree(result);
    return ran ? Answer{value, "the GPU"} : Answer{cpu_collatz(limit).value, "the CPU, for want of a GPU"};
}
