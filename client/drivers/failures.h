/* Toolchain failures that users meet, each known by what the compiler says. */
#pragma once

#include "common/buf.h"

struct failure {
    const char *name; /* Stable, for --json. */
    const char *cause, *cure;
};

/* The failure that a compiler's messages show, or NULL. */
const struct failure *failure_in(struct bytes messages);
const struct failure *failure_named(const char *name);
