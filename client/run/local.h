/* Runs a step's tool on this machine, under observation. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/executor.h"

/* The caller holds a slot. Fails with ERR_FAILED, and sets the result's status, if the tool does.
 */
MUST_CHECK bool local_execute(const struct executor *executor, struct step_result *result,
                              struct trace *trace, struct error *err);
/* Takes what a run of the step printed and how it ended, and fails likewise. */
MUST_CHECK bool local_accept(const struct executor *executor, const struct run *run,
                             struct step_result *result, struct error *err);
