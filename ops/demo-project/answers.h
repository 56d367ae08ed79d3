#pragma once

struct Answer {
    unsigned value;
    const char *device;
};

// How many primes lie below the limit.
Answer cpu_primes(unsigned limit);
Answer cuda_primes(unsigned limit);
Answer hip_primes(unsigned limit);

// The most Collatz steps that a number below the limit takes.
Answer cpu_collatz(unsigned limit);
Answer cuda_collatz(unsigned limit);

// Prints the answer, and returns whether it is the known one.
bool report(const char *question, Answer answer, unsigned known);
