/* The observer of one compile runs its tools, and owns all that they were seen to touch. Threads
 * may share it. */
#pragma once

#include "client/observe/run.h"

struct observer {
    struct runner runner;
    struct snapshot snapshot;
    const struct call *call;
    const char *scratch; /* Set before the first tool runs. */

    pthread_mutex_t lock;
    VEC(struct trace *) traces;
    bool missed_a_run;      /* A script or an unknown program ran, unobserved. */
    struct bytes complaint; /* What the first tool that failed said. */
};

void observer_start(struct observer *observer, const struct call *call);
void observer_release(struct observer *observer);
struct trace *observer_new_trace(struct observer *observer);

/* The command with the variables that Cubby sets for what it runs. */
struct command observer_command(const struct observer *observer, struct command command);
/* Runs such a command without observation. See run_wrapper(). */
MUST_CHECK bool observer_run_wrapper(struct observer *observer, const struct command *command,
                                     struct interception *interception, struct monitor *monitor,
                                     struct run *run, struct error *err);
void observer_kill_tools(const struct observer *observer); /* All that it has started. */
void observer_note_failure(struct observer *observer, const struct run *run); /* If it is one. */
