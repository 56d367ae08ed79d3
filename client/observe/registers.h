/* The registers of a traced process that is stopped at a system call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct registers {
    uint64_t words[48]; /* As the kernel lays them out for this processor. */
};

struct syscall_stop {
    bool entering;         /* Otherwise the call is returning, and only `result` is set. */
    uint32_t architecture; /* AUDIT_ARCH_*, or 0 for an unknown one. */
    long number, result;
    uint64_t args[6];
};

/* Sets errno if it fails. The return of a call that the kernel lacks may count as a second entry.
 */
bool registers_read_syscall(pid_t pid, struct syscall_stop *stop);

/* False for a process of another kind of processor, and on processors that are not listed. */
bool registers_read(pid_t pid, struct registers *registers);
uint64_t registers_stack(const struct registers *registers);
/* Makes the process enter this call instead of its own. */
bool registers_divert(pid_t pid, struct registers registers, long number, const uint64_t args[3]);
/* At the exit of a diverted call, makes the process enter its own call after all. */
bool registers_rewind(pid_t pid, struct registers registers);
