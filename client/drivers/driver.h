/* A driver module turns one family's command into a plan. Adding a compiler adds a file and a row
 * in the table in driver.c. */
#pragma once

#include "client/build.h"

struct driver {
    const char *const *names;      /* Patterns for the program's real base name. */
    const char *const *signatures; /* The program holds one of them, and a wrapper does not. */
    const char *const *programs;   /* Patterns for the tools that it starts. */
    const struct driver *hosts[2]; /* The compilers that it starts. */
    const char *const *idle_clock_readers; /* See `struct expected`. */
    /* Adds the command's passes and steps to build->plan. Fails with ERR_UNSUPPORTED for a plan
     * that it does not fully understand, and through DECLINE() for one that may not be cached at
     * all. */
    bool (*plan)(struct build *build, const struct command *command, struct error *err);
    /* Goes before an option that is meant for the host compiler. NULL if it is one itself. */
    const char *host_option;
    bool plans_wrappers;       /* A wrapper that it starts is a line of its plan. */
    bool steps_start_programs; /* The tools of its plan start tools of their own. */
    bool resolves_paths;       /* See `struct pass`. */
    bool varies;               /* Run as a whole, it puts its process id into the output. */
};

extern const struct driver driver_gcc, driver_clang, driver_nvcc;

/* NULL for a wrapper or an unknown program. */
const struct driver *driver_for(struct arena *arena, const char *program);
/* The programs that a driver's command, or a step, may start under observation. */
struct expected driver_expected(const struct driver *driver);
struct expected driver_expected_of_step(const struct step *step);

/* Plans the call. What is not understood becomes one opaque step. */
MUST_CHECK bool drivers_plan_call(struct build *build, struct error *err);
/* Plans a compiler's command that another driver would run. */
MUST_CHECK bool drivers_plan_inner(struct build *build, const struct command *command,
                                   struct error *err);
/* Adds the options of `paths = relative` for a gcc or a clang, ahead of the user's own. */
struct command drivers_with_prefix_maps(const struct build *build, const struct command *command);
