/* Sees through a wrapper by running it until it executes a known compiler, and stopping it there.
 * That gives the exact command, whatever files and variables the wrapper consulted. */
#pragma once

#include "client/drivers/driver.h"

struct unwrapped {
    enum {
        UNWRAP_CLEAR,    /* `command` does all that is left to do. */
        UNWRAP_OPAQUE,   /* The wrapper would go on after the compiler, or redirects it. */
        UNWRAP_FINISHED, /* It ran to its end. `driver` is the compiler it ran, if any. */
    } outcome;
    struct command command;
    const struct driver *driver;
    struct run run; /* What the wrapper printed. */
};

/* A compiler is its own unwrapped form, and is not run. Only the `outermost` command, which is the
 * call's own, can turn out to be the build's shim. */
MUST_CHECK bool unwrap(struct build *build, const struct command *command, bool outermost,
                       struct unwrapped *inner, struct error *err);
