#include "client/observe/interruption.h"

#include "client/observe/memory.h"
#include "client/observe/method.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/linux.h"
#include "common/text.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    MOST_TRIES = 1000,
    WORDS_BEFORE_STACK = 7 /* The call's number and its six arguments. */
};

/* Its number in /proc, or 0. A descriptor tells it where /proc is of another PID namespace. */
static long number_in_proc(struct arena *arena, pid_t pid)
{
    if (method_has_own_proc())
        return pid;
    AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO(buf) info = {0};
    const char *line = file_read(arena_printf(arena, "/proc/self/fdinfo/%d", fd), &info, NULL)
                           ? strstr(buf_text(&info), "\nPid:")
                           : NULL;
    return line ? strtol(line + strlen("\nPid:"), NULL, 10) : 0;
}

/* 0 if it is unknown. The kernel tells it only once the thread sleeps. */
static uintptr_t stack_pointer(pid_t pid)
{
    AUTO(arena) arena = {0};
    const char *path = arena_printf(&arena, "/proc/%ld/syscall", number_in_proc(&arena, pid));
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        AUTO(buf) line = {0};
        if (!file_read(path, &line, NULL))
            return 0;
        struct strings words = strings_split(&arena, buf_text(&line), ' ');
        if (words.count > WORDS_BEFORE_STACK)
            return strtoull(words.items[WORDS_BEFORE_STACK], NULL, 16);
        if (!text_starts(buf_text(&line), "running"))
            return 0;
        clock_sleep_ms(1);
    }
    return 0;
}

/* A shell that waits is interrupted whenever a child stops, with or without an observer. */
static bool shows_interruption(const mcontext_t *context)
{
#if defined(__x86_64__)
    /* The call's number is lost. No held call has -1 as its first argument, and wait4() does. */
    return context->gregs[REG_RAX] == -EINTR && (int)context->gregs[REG_RDI] != -1;
#elif defined(__aarch64__)
    return (long)context->regs[0] == -EINTR && context->regs[8] != SYS_wait4;
#elif defined(__riscv)
    return (long)context->__gregs[10] == -EINTR && context->__gregs[17] != SYS_wait4;
#elif defined(__powerpc64__)
    return labs((long)context->gp_regs[3]) == EINTR;
#endif
}

bool interruption_is_pending(pid_t pid)
{
    size_t offset = offsetof(ucontext_t, uc_mcontext);
#if defined(__aarch64__) || defined(__riscv)
    offset += sizeof(siginfo_t);
#endif
    mcontext_t context;
    uintptr_t stack = stack_pointer(pid);
    return !stack || !memory_read(pid, stack + offset, &context, sizeof context) ||
           shows_interruption(&context);
}
