/* A step's real run, started on an idle core while its probe still asks whether it is needed. An
 * edit to a kernel then waits no longer for the probe. */
#pragma once

#include "client/run/local.h"

/* It starts zeroed. */
struct speculation {
    bool started;
    const struct executor *executor;
    pthread_t thread;
    struct slot slot;
    struct step_result result;
    struct trace *trace;
    struct error err;
    bool ran;
    atomic_bool unwanted;
};

/* Does nothing unless a slot is free, and other calls leave most of the machine idle. */
void speculation_start(struct speculation *speculation, const struct executor *executor,
                       const struct step_result *result);
void speculation_cancel(struct speculation *speculation); /* Returns once the tool has ended. */
/* Waits for a run that has started, and gives what local_execute() would. */
MUST_CHECK bool speculation_finish(struct speculation *speculation, struct step_result *result,
                                   struct trace **trace, struct error *err);
