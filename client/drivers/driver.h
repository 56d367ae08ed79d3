/* A driver module turns one family's command into a plan. Adding a compiler adds a file and a row
 * in the table in driver.c. */
#pragma once

#include "client/build.h"

struct driver {
    const char *const *names; /* Patterns for the program's real base name. */
    /* Adds the command's passes and steps to build->plan. Fails with ERR_UNSUPPORTED for a plan
     * that it does not fully understand, and through DECLINE() for one that may not be cached at
     * all. */
    bool (*plan)(struct build *build, const struct command *command, struct error *err);
    /* The option that maps a prefix is passed on to the program, which understands it. */
    bool takes_prefix_maps;
    bool resolves_paths; /* See `struct pass`. */
};

extern const struct driver driver_gcc, driver_clang, driver_nvcc;

/* NULL for a wrapper or an unknown program. */
const struct driver *driver_for(struct arena *arena, const char *program);

/* Plans the call. What is not understood becomes one opaque step. */
MUST_CHECK bool drivers_plan_call(struct build *build, struct error *err);
/* Plans a command that another driver would run. */
MUST_CHECK bool drivers_plan_inner(struct build *build, const struct command *command,
                                   struct error *err);
/* Adds the options of `paths = relative` for a gcc or a clang, ahead of the user's own. */
struct command drivers_with_prefix_maps(const struct build *build, const struct command *command);
