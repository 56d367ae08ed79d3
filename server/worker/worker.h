/* Runs actions on this machine: stages the inputs, runs the sandbox, stores the outputs. Threads
 * share one worker; the scheduler decides how many. */
#pragma once

#include "server/worker/workspace.h"

struct worker;

/* Fails with ERR_UNAVAILABLE if the sandbox does not work. */
MUST_CHECK struct worker *worker_open(const struct settings *settings, struct error *err);
void worker_close(struct worker *worker); /* Accepts NULL. */

const struct strings *worker_gpus(const struct worker *worker);
uint64_t worker_memory(const struct worker *worker); /* That running actions use. */
/* Whether that much fits, beside what running actions use beyond their own expectation. */
bool worker_has_room(const struct worker *worker, uint64_t expected_memory);
/* Checks the action's platform properties. */
MUST_CHECK bool worker_accepts(const struct worker *worker, struct job *job, struct error *err);
/* The caller releases `workspace` afterwards. */
MUST_CHECK Reapi__ExecuteResponse *worker_run(struct worker *worker, struct job *job,
                                              struct workspace *workspace, struct error *err);
