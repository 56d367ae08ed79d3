/* Turns the system calls of watched processes into a trace. The methods of observation, seccomp and
 * ptrace, hold each call until watch_syscall() has seen it. */
#pragma once

#include "client/call.h"
#include "client/observe/hook/protocol.h"
#include "client/observe/trace.h"

#include <stdatomic.h>

struct syscall_rule {
    long number;
    enum syscall_kind {
        SYSCALL_OPEN,
        SYSCALL_OPEN_HOW, /* openat2 */
        SYSCALL_PATH,     /* Does `how` to its path. */
        SYSCALL_STAT_AT,  /* Has AT_* flags. */
        SYSCALL_READLINK,
        SYSCALL_EXECUTE,
        SYSCALL_MOVE, /* Does `how` to its first path, and writes the second. */
        SYSCALL_LIST,
        SYSCALL_CHDIR,
        SYSCALL_CONNECT,
        SYSCALL_OPAQUE, /* Can reach files in ways that are not followed. */
    } kind;
    signed char dir, path, extra; /* Argument positions, or -1. `extra` is flags, argv or a path. */
    unsigned how;
};

const struct syscall_rule *watch_rules(size_t *count);
uint32_t watch_architecture(void); /* AUDIT_ARCH_* */

/* A program that a watched process is about to execute. */
struct exec_event {
    pid_t pid;
    bool by_first; /* The process that was started replaces itself. */
    struct command command;
};

struct watch {
    struct trace *trace;
    bool links;                /* Also follow readlink(), which triples the calls of a gcc. */
    enum hook_report greeting; /* What every program of a hooked run must say; see hooked.h. */
    bool (*on_exec)(void *context, const struct exec_event *event); /* Optional. False stops. */
    void *context;

    pid_t first;
    bool moved;             /* Some process has changed its directory. */
    const char *privileged; /* The run was stopped before it executed this set-id program. */
    const char *stream;     /* The run was stopped before it read this. */
    unsigned unhooked;      /* Programs that have not greeted, and reports in doubt. */
    atomic_bool stopping;
    pthread_mutex_t lock;
    VEC(int) processes; /* pidfds */
};

/* False: the caller is being killed, and its call must not go ahead. */
bool watch_syscall(struct watch *watch, pid_t pid, uint32_t architecture, long number,
                   const uint64_t args[6]);
void watch_stop(struct watch *watch); /* Kills every process seen so far, and any seen later. */
void watch_release(struct watch *watch);
