/* Shared by the files of the nvcc driver. */
#pragma once

#include "client/plan/planner.h"

/* nvcc_options.c: what nvcc does itself, and its plan therefore does not show. */
struct nvcc_options {
    struct command command;
    /* The program, the inputs and every known option, from variables and files too. Each option is
     * one word, "--NAME" or "--NAME=VALUE". */
    struct strings words;
    struct strings unknown; /* nvcc may forward them to the host compiler. */
    const char *doubt;      /* Why the lists may be incomplete. */
};
struct nvcc_options nvcc_options_read(struct planner *planner, const struct command *command);
/* Declines the call, or fails with ERR_UNSUPPORTED, unless a dry run would show all that nvcc does.
 * The unknown options have yet to be found in the plan. */
MUST_CHECK bool nvcc_options_admit(struct planner *planner, const struct nvcc_options *options,
                                   struct error *err);

/* nvcc_script.c: what `--dryrun` prints, as variables and commands. */
struct nvcc_line {
    struct strings words;
    const char *depfile; /* Set instead, for the line that nvcc carries out itself. */
};
struct nvcc_script {
    struct strings env; /* The command's, with the script's own. */
    VEC(struct nvcc_line) lines;
};
/* Fails with ERR_UNSUPPORTED if any line is not understood. nvcc's messages go to the plan. */
MUST_CHECK bool nvcc_script_read(struct nvcc_script *script, struct planner *planner,
                                 const struct nvcc_options *options, struct error *err);

/* nvcc_depfile.c: the plan's line "-- Filter Dependencies --". Covers the passes added so far. */
void nvcc_depfile_plan(struct plan *plan, const struct strings *words, const char *path);

/* nvcc_normalise.c: keeps paths, times and process ids out of what cudafe++ and cicc write. */
void nvcc_normalise_plan(const struct plan *plan, struct step *step);
MUST_CHECK bool nvcc_normalise_finish(const struct plan *plan,
                                      struct error *err); /* Once the plan is whole. */

/* nvcc_probe.c: the hook of cicc's step. */
bool nvcc_probe(const struct plan *plan, const struct step *step, struct probe_plan *probe);
