/* How much memory a sandbox uses. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct memory_use {
    uint64_t memory; /* Resident and private: tools that are mapped from files do not count. */
    size_t processes;
};

struct memory_use memory_of_sandbox(pid_t first_process);
