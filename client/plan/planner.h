/* What a driver works with while it fills in a plan. It is for one thread. */
#pragma once

#include "client/base/scratch.h"
#include "client/daemon/daemon.h"
#include "client/observe/observer.h"
#include "client/plan/plan.h"

struct planner {
    const struct call *call;
    struct arena *arena;
    struct observer *observer;
    struct daemon *daemon;
    struct scratch scratch;
    struct table tools;
    struct plan plan;
};

void planner_start(struct planner *planner, struct observer *observer, struct daemon *daemon);
/* Makes the scratch folder, and finds the project's folders unless they are `known`. */
MUST_CHECK bool planner_prepare(struct planner *planner, const char *source,
                                const struct roots *known, struct error *err);
void planner_release(struct planner *planner); /* Removes the scratch folder. */

/* Searches the PATH of `env`, and records the search in the plan's trace. NULL if there is none. */
const char *tool_search(struct planner *planner, const char *name, const struct strings *env);
const char *tool_search_past_caches(struct planner *planner, const char *name,
                                    const struct strings *env);
MUST_CHECK bool tool_load(struct planner *planner, const char *name, const struct strings *env,
                          struct tool **tool, struct error *err);
MUST_CHECK bool tool_add_to_step(struct planner *planner, struct step *step, const char *name,
                                 struct error *err);

/* Fills in the plan's fingerprint, once its steps are known. */
MUST_CHECK bool fingerprint_take(struct planner *planner, struct error *err);
