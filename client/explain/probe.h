/* A user's compiler and flags, applied to a small source of ours in a temporary folder. The user's
 * own source and outputs are left out, so a probe writes nothing of theirs. */
#pragma once

#include "client/plan/planner.h"

#include <unistd.h>

struct probe {
    struct call *call;
    const char *dir;
    struct strings flags; /* The compiler first. */
    const char *source;   /* The user's, or NULL. */
    const char *compiler; /* The program behind any wrapper, once there is a plan. */
    const char *suffix;   /* Of a source in the same language. */
    struct daemon daemon;
    struct observer observer;
    struct planner planner; /* Has the plan, after probe_plan(). */
};

MUST_CHECK bool probe_start(struct probe *probe, struct call *call, const char *const *argv,
                            struct error *err);
/* Plans the compile of the user's source, or of an empty one, and takes the fingerprint. */
MUST_CHECK bool probe_plan(struct probe *probe, struct error *err);
/* Compiles `text`, or the user's source if it is NULL. With `link`, makes the program
 * probe_product(). */
MUST_CHECK bool probe_compile(struct probe *probe, const char *text, bool link, struct run *run,
                              struct error *err);
const char *probe_product(const struct probe *probe);
/* Runs any command, unobserved, with messages in English. */
MUST_CHECK bool probe_run(struct probe *probe, const char *program, const struct strings *argv,
                          struct run *run, struct error *err);
void probe_release(struct probe *probe);
