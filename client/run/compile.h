/* One compile, from the call to the stored entries. */
#pragma once

#include "client/cache/output.h"
#include "client/plan/planner.h"
#include "proto/builds/build_file.h"

/* What an audit's replay knows better. */
struct replay_options {
    const struct roots *roots; /* The writer's. */
    bool random_layout;        /* It is to show how a step can vary. */
};

/* How a compile went, for those who tell the user. */
struct compilation {
    enum call_outcome outcome;
    const char *found_by; /* Of a hit: "recall", "manifest" or "steps". */
    struct output output;
    struct inputs inputs;        /* Without `files` after a direct hit. */
    struct step_results results; /* Empty unless the steps were reached. */
    struct verification verification;
    bool verified; /* It compiled although there was a result to compare with. */
    /* After a failure: -1 if the original command is still to run. Otherwise a step has done all
     * that it would do, and this is its wait status. */
    int status;
    struct printed printed;
};

/* On success the outputs are written, and nothing is printed yet. A failure that is no fault has
 * its cause as the error's detail. `replay` may be NULL. The planner must outlive the result. */
MUST_CHECK bool compile(struct planner *planner, const struct replay_options *replay,
                        struct compilation *done, struct error *err);
