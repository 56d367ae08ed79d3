#include "answers.h"

int main()
{
    const unsigned limit = 100000, primes = 9592, collatz = 350;
    bool right = report("C++, primes below 100000", cpu_primes(limit), primes);
    right &= report("C++, longest Collatz chain", cpu_collatz(limit), collatz);
#ifdef DEMO_CUDA
    right &= report("CUDA, primes below 100000", cuda_primes(limit), primes);
    right &= report("CUDA, longest Collatz chain", cuda_collatz(limit), collatz);
#endif
#ifdef DEMO_HIP
    right &= report("HIP, primes below 100000", hip_primes(limit), primes);
#endif
    return right ? 0 : 1;
}
