/* Which options of clang's driver and of hipcc let a call be split into steps. The driver carries
 * some options out itself, and `-###` then shows nothing of them, so these are allow-lists. Each
 * function fails with ERR_UNSUPPORTED, naming the option, or declines the call. */
#pragma once

#include "client/plan/planner.h"

struct clang_options {
    struct strings unlisted; /* Options that have yet to be found in the plan. */
};

/* Before the dry run: the arguments, with response files expanded, and the variables. */
MUST_CHECK bool clang_options_admit(struct clang_options *options, struct planner *planner,
                                    const struct command *command, const struct strings *words,
                                    struct error *err);
/* A configuration file that the dry run has named. */
MUST_CHECK bool clang_options_admit_file(struct clang_options *options, struct planner *planner,
                                         const char *path, struct error *err);
/* An unlisted option is fine if the driver hands it on as it is, in one of these lines. */
MUST_CHECK bool clang_options_check_plan(const struct clang_options *options,
                                         const struct strings *lines, size_t count,
                                         struct error *err);
