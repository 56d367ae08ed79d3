#include "client/observe/registers.h"

#include "client/observe/kernel.h"

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <stddef.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/user.h>

/* Positions in `words`. The instruction takes the call's number from NUMBER. */
#if defined(__x86_64__)
#define AT(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))
enum {
    SIZE = sizeof(struct user_regs_struct),
    INSTRUCTION_SIZE = 2,
    STACK = AT(rsp),
    NEXT = AT(rip),
    NUMBER = AT(rax),
    ENTERED = AT(orig_rax),
};
static const size_t arguments[] = {AT(rdi), AT(rsi), AT(rdx), AT(r10), AT(r8), AT(r9)};
#elif defined(__aarch64__)
enum {
    SIZE = sizeof(struct user_regs_struct),
    INSTRUCTION_SIZE = 4,
    STACK = 31,
    NEXT = 32,
    NUMBER = 8,
    ENTERED = 8,
};
static const size_t arguments[] = {0, 1, 2};
#else
enum {
    SIZE,
    INSTRUCTION_SIZE,
    STACK,
    NEXT,
    NUMBER,
    ENTERED
};
static const size_t arguments[3];
#endif

bool registers_read(pid_t pid, struct registers *registers)
{
    struct iovec place = {registers, sizeof *registers};
    return ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &place) == 0 && place.iov_len == SIZE;
}

#ifdef __x86_64__
/* "int $0x80" has the numbers of i386, even in a 64-bit process. Not every other call comes from a
 * "syscall": gVisor replaces some of those with jumps. */
static bool follows_int_80(pid_t pid, uint64_t next)
{
    uint64_t last = next - 1, offset = last % sizeof(long);
    unsigned long word = (unsigned long)ptrace(PTRACE_PEEKTEXT, pid, last - offset, NULL);
    return (word >> 8 * offset & 0xff) == 0x80;
}

/* gVisor lacks PTRACE_GET_SYSCALL_INFO, as does Linux before 5.3. Like Linux, it presets the result
 * to -ENOSYS on entry. Counting stops instead would go wrong, since it reports only the return of a
 * call that a filter refuses. */
bool registers_read_syscall(pid_t pid, struct syscall_stop *stop)
{
    struct registers registers;
    errno = 0;
    *stop = (struct syscall_stop){.entering = true};
    if (!registers_read(pid, &registers))
        return !errno; /* A 32-bit process. */
    stop->result = (long)registers.words[NUMBER];
    stop->entering = stop->result == -ENOSYS;
    stop->number = (int)registers.words[ENTERED];
    for (size_t i = 0; i < sizeof arguments / sizeof *arguments; i++)
        stop->args[i] = registers.words[arguments[i]];
    if (stop->entering && !follows_int_80(pid, registers.words[NEXT]))
        stop->architecture = AUDIT_ARCH_X86_64;
    return !errno;
}
#else
/* The registers would not do for gVisor here: on aarch64 it overwrites the first argument before it
 * reports a call. */
bool registers_read_syscall(pid_t pid, struct syscall_stop *stop)
{
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof info, &info) <= 0)
        return false;
    *stop = (struct syscall_stop){
        info.op == PTRACE_SYSCALL_INFO_ENTRY, info.arch, (long)info.entry.nr, info.exit.rval, {0}};
    memcpy(stop->args, info.entry.args, sizeof stop->args);
    return true;
}
#endif

uint64_t registers_stack(const struct registers *registers)
{
    return registers->words[STACK];
}

static bool registers_write(pid_t pid, struct registers *registers)
{
    return ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){registers, SIZE}) == 0;
}

bool registers_divert(pid_t pid, struct registers registers, long number, const uint64_t args[3])
{
    registers.words[ENTERED] = (uint64_t)number;
    for (size_t i = 0; i < 3; i++)
        registers.words[arguments[i]] = args[i];
#ifdef __aarch64__ /* The kernel has copied the number already. */
    int copy = (int)number;
    if (ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&copy, sizeof copy}) != 0)
        return false;
#endif
    return registers_write(pid, &registers);
}

bool registers_rewind(pid_t pid, struct registers registers)
{
    registers.words[NUMBER] = registers.words[ENTERED];
    registers.words[NEXT] -= INSTRUCTION_SIZE;
    return registers_write(pid, &registers);
}
