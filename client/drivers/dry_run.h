/* Asks a driver what it would run. The question must leave no trace, and the answer is of use only
 * if it shows all that the driver would do. */
#pragma once

#include "client/plan/planner.h"

/* Runs `command` with `option` as its first argument, where it is no other option's value. Declines
 * the call if the driver rejects it or changes a file. Fails with ERR_UNSUPPORTED if the answer
 * shows that `option` would reach a result. */
MUST_CHECK bool drivers_dry_run(struct planner *planner, const struct command *command,
                                const char *option, struct run *run, struct trace **trace,
                                struct error *err);
/* Fails with ERR_UNSUPPORTED if a variable matches one of a driver's `families`, and is not known
 * to show in its plan. */
MUST_CHECK bool dry_run_admit_variables(struct planner *planner, const struct strings *env,
                                        const char *const *families, struct error *err);
