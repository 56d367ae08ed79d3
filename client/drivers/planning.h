/* Makes the plan for a command, with whichever driver knows its compiler. */
#pragma once

#include "client/plan/planner.h"

/* Declines a command that is no compile, without running anything. */
MUST_CHECK bool planning_screen(struct arena *arena, const struct command *command,
                                const char **source, struct error *err);
/* Plans the call and takes the fingerprint. What is not understood becomes one opaque step.
 * Declines with CAUSE_WRAPPER if the program is no compiler. `known` is as for planner_prepare().
 */
MUST_CHECK bool planning_run(struct planner *planner, const struct roots *known, struct error *err);
/* Plans a compiler's command that another driver would run. */
MUST_CHECK bool drivers_plan_inner(struct planner *planner, const struct command *command,
                                   struct error *err);
/* Adds the options of `paths = relative` for a host compiler, ahead of the user's own. */
struct command drivers_with_prefix_maps(const struct planner *planner,
                                        const struct command *command);
