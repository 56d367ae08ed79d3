/* The memory of an observed process. Both functions set errno when they fail. With EFAULT the
 * address is bad, and with ESRCH the process has ended. Anything else means that the system keeps
 * this process out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

bool memory_read(pid_t pid, uint64_t address, void *data, size_t size);
bool memory_write(pid_t pid, uint64_t address, const void *data, size_t size);
