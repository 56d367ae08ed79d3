/* Runs a step on a worker. */
#pragma once

#include "client/cache/step_result.h"
#include "client/plan/planner.h"

/* The launcher is this program, with any libraries of its own. NULL if it cannot find itself. */
MUST_CHECK bool remote_load_launcher(struct planner *planner, const struct tool **launcher,
                                     struct error *err);
/* The same, but only if the settings let steps go to a worker. Call it before threads start. */
MUST_CHECK bool remote_prepare(struct planner *planner, const struct tool **launcher,
                               struct error *err);

/* For the step that `lookup` has missed. On success its outputs are in place, and `trace` is as a
 * local run would have left it. After a failure, run the step here. */
MUST_CHECK bool remote_execute(const struct lookup *lookup, struct observer *observer,
                               const struct tool *launcher, uint64_t expected_memory,
                               struct step_result *result, struct trace **trace, struct error *err);
