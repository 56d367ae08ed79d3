// Arithmetic that runs on the CPU and on GPUs alike.
#pragma once

#if defined(__CUDACC__) || defined(__HIP__)
#define ANYWHERE __host__ __device__
#else
#define ANYWHERE
#endif

ANYWHERE inline bool is_prime(unsigned n)
{
    for (unsigned divisor = 2; divisor * divisor <= n; divisor++)
        if (n % divisor == 0)
            return false;
    return n >= 2;
}

ANYWHERE inline unsigned collatz_steps(unsigned long long n)
{
    unsigned steps = 0;
    for (; n > 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}
