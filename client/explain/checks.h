/* The checks of `cubby doctor` and `cubby start`. Each adds findings to a list. */
#pragma once

#include "client/daemon/daemon.h"

enum finding_status {
    FINDING_OK,
    FINDING_WARNING,
    FINDING_NO_CACHING, /* Nothing is broken, but the settings let nothing be cached. */
    FINDING_PROBLEM
};

struct finding {
    const char *check;
    enum finding_status status;
    const char *detail;
    const char *cure;    /* May be NULL. */
    const char *failure; /* The name of a known failure, or NULL. */
};

struct findings {
    struct finding *items;
    size_t count, capacity;
};

void check_setup(struct daemon *daemon, struct findings *findings);
void check_sandbox(struct call *call, struct findings *findings);
void check_toolchain(struct call *call, const char *const *argv, struct findings *findings);
