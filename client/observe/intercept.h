/* Runs a wrapper for real, and shows the caller each program that it starts before that program has
 * done anything. The caller may put another program in its place.
 *
 * This uses ptrace and no seccomp filter. A filter cannot be taken off again, so the wrapper could
 * gain no privileges, and its daemons would outlive their observer. A signal also makes a call that
 * the filter holds fail, and a shell takes that failure for a missing file. */
#pragma once

#include "client/base/call.h"
#include "common/process.h"

#include <pthread.h>

struct execution {
    pid_t pid;
    const char *directory; /* The process's own. */
    const char *path;      /* The program, from any directory. */
    struct command command;
};

enum interception_answer {
    INTERCEPT_FOLLOW,  /* It runs, and what it starts is shown too. */
    INTERCEPT_RELEASE, /* It runs, and is traced no longer. */
    INTERCEPT_REPLACE, /* The execution's `command`, as the caller has changed it, runs instead. */
    INTERCEPT_SUCCEED, /* It exits with 0 at once. */
};

struct interception {
    struct arena *arena;
    /* Is called in a thread of its own, and not for the wrapper itself. */
    enum interception_answer (*on_execution)(void *context, struct execution *execution);
    void *context;

    pid_t first;
    int done;    /* Readable once the first process has ended. */
    bool traced; /* Where ptrace is refused, the wrapper only runs. */
    pthread_t tracer;
};

MUST_CHECK bool intercept_start(struct interception *interception, const struct process_spec *spec,
                                struct error *err);
int intercept_finish(struct interception *interception); /* Returns the wait status. */
