/* A driver turns one family of compilers' commands into plans, and is the only code that knows that
 * family. Adding a compiler adds a file with a `struct driver`, and a row in drivers/table.c. */
#pragma once

#include "client/drivers/variables.h"
#include "client/plan/planner.h"

struct driver {
    const char *const *names;      /* Patterns for the program's real base name. */
    const char *const *signatures; /* The program holds one of them, and a wrapper does not. */
    /* Adds the command's passes and steps to the plan. Fails with ERR_UNSUPPORTED for a command
     * that it does not fully understand, which is then cached as a whole, and through DECLINE() for
     * one that may not be cached at all. */
    bool (*plan)(struct planner *planner, const struct command *command, struct error *err);

    /* The rest is optional. */
    const char *script_name, *script_language; /* It may be such a script instead of a binary. */
    const char *const *programs;               /* Patterns for the tools that it starts. */
    const struct driver *hosts[2];             /* The compilers that it starts. */
    const char *const *idle_clock_readers;     /* See `struct expected`. */
    const struct variable_rule *variables;     /* Those that it reads; ends with an empty rule. */
    const char *const *option_variables;       /* Those that `explain` may show: no secrets. */
    const char *architecture_list_macro; /* Through which code can depend on the whole list. */
    const char *const *killed_messages;  /* What it says when one of its tools is killed. */
    const char *const *variable_readers; /* With such a word in a file, it may read any variable. */
    /* Goes before an option that is meant for the host compiler. NULL if it is one itself. */
    const char *host_option;
    /* Whether the output of this command has random parts. */
    bool (*varies)(const struct strings *argv);
    /* Says how a pass that runs this compiler can be observed. */
    void (*describe_pass)(struct pass *pass);
    bool plans_wrappers;       /* A wrapper that it starts is a line of its plan. */
    bool steps_start_programs; /* The tools of its plan start tools of their own. */
};

extern const struct driver driver_gcc, driver_clang; /* For `hosts`. */
extern const struct driver *const drivers[];         /* Ends with NULL. */

/* NULL for a wrapper or an unknown program. */
const struct driver *driver_for(struct arena *arena, const char *program);
bool driver_says_killed(struct bytes messages); /* Of any driver. */

/* The programs that a driver's command, or a step, may start under observation. */
struct expected driver_expected(const struct driver *driver);
struct expected driver_expected_of_step(const struct step *step);
