/* Runs one command under observation and collects what it prints. Its standard input is empty. */
#pragma once

#include "client/observe/intercept.h"
#include "client/observe/watch.h"

/* What the runs of one call share. */
struct runner {
    struct arena *arena;
    const struct cancel *cancel;
    struct terminal terminal;         /* If present, standard error is a terminal like it. */
    _Atomic enum observe_mode method; /* Moves on when the system refuses one. */
};

struct run {
    int status; /* As from wait(). */
    struct bytes out, err;
    uint64_t peak_bytes; /* The most memory that its processes had at once. */
};

/* Succeeds whatever the command's status. Fails with ERR_CANCELLED after killing the command's
 * processes, with ERR_UNSUPPORTED if it was about to read a stream, and with ERR_DENIED if it was
 * about to start a program that the watch does not expect. */
MUST_CHECK bool run_command(struct runner *runner, const struct command *command,
                            struct watch *watch, struct run *run, struct error *err);
/* The same without observation. The interception's first three fields are set, or it is NULL.
 * Cancellation kills the first process only. */
MUST_CHECK bool run_wrapper(struct runner *runner, const struct command *command,
                            struct interception *interception, struct monitor *monitor,
                            struct run *run, struct error *err);
const char *runner_method_name(const struct runner *runner);
