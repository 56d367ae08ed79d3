#include "client/observe/registers.h"

#include <elf.h>
#include <stddef.h>
#include <sys/ptrace.h>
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
static const size_t arguments[] = {AT(rdi), AT(rsi), AT(rdx)};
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
