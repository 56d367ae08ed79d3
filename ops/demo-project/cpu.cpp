#include "answers.h"
#include "numbers.h"

#include <algorithm>

Answer cpu_primes(unsigned limit)
{
    unsigned count = 0;
    for (unsigned n = 0; n < limit; n++)
        count += is_prime(n);
    return {count, "the CPU"};
}

Answer cpu_collatz(unsigned limit)
{
    unsigned most = 0;
    for (unsigned n = 1; n < limit; n++)
        most = std::max(most, collatz_steps(n));
    return {most, "the CPU"};
}
