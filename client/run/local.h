/* Runs a step's tool on this machine, under observation. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/executor.h"
#include "client/run/slots.h"

struct slot local_slot(const struct executor *executor,
                       const struct step *step); /* Not yet held. */
/* Waits for the slot unless it is held. A tool that is killed runs once more, alone. Fails with
 * ERR_FAILED, and sets the result's status, if the tool fails. */
MUST_CHECK bool local_execute(const struct executor *executor, struct slot *slot,
                              struct step_result *result, struct trace **trace, struct error *err);
/* Takes what a run of the step printed and how it ended, and fails likewise. */
MUST_CHECK bool local_accept(const struct executor *executor, const struct run *run,
                             struct step_result *result, struct error *err);
/* The kernel ends a process with SIGKILL when memory runs out. A driver or a shell then fails, and
 * says so. */
bool local_was_killed(const struct run *run);
