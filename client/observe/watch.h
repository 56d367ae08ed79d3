/* Turns the system calls of watched processes into a trace. The methods of observation, seccomp and
 * ptrace, hold each call until watch_syscall() has seen it. */
#pragma once

#include "client/observe/monitor.h"
#include "client/observe/processes.h"
#include "client/observe/route.h"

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

/* The programs that a run may start. Any other could read the clock or any variable, which no trace
 * shows, so the run is stopped before that program does anything. */
struct expected {
    bool (*program)(const void *context, const char *path); /* NULL: every program. */
    const void *context;
    const char *const *idle_clock_readers; /* These look at the time, and do not use it. */
};

struct watch {
    struct trace *trace;
    bool links; /* Also follow readlink(), which triples the calls of a gcc. */
    /* Take lstat() for readlink(). Before glibc 2.33, realpath() asks with the one where it later
     * asks with the other, and a compiler uses neither to find a header. */
    bool lstat_resolves;
    struct expected expected;
    struct monitor *monitor; /* May be NULL. */
    /* Set for a hooked run. It comes before each held call, which keeps the trace in order. */
    void (*catch_up)(void *context);
    void *context;

    pid_t first;
    bool moved;             /* Some process has changed its directory. */
    const char *unexpected; /* The run was stopped before it executed this program. */
    const char *stream;     /* The run was stopped before it read this. */
    unsigned executed;      /* Programs so far. */
    struct query query;     /* The latest call, whose answer the method confirms. */
    struct routes routes;
    bool interrupted; /* The run was stopped because a signal may have made a held call fail. */
    atomic_bool stopping;
    struct processes processes;
};

/* Whether such a call goes unseen if it bears the hook's mark. */
bool watch_may_pass(const struct watch *watch, const struct syscall_rule *rule);
/* Without `links`, it is held only to confirm what a pass found, unless the hook does that. */
bool watch_holds_readlink(const struct watch *watch);
/* False: the caller is being killed, and its call must not go ahead. */
bool watch_syscall(struct watch *watch, pid_t pid, uint32_t architecture, long number,
                   const uint64_t args[6]);
void watch_stop(struct watch *watch); /* Kills every process seen so far, and any seen later. */
void watch_release(struct watch *watch);
