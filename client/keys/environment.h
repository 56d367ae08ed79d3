/* Reading the environment cannot be observed, so these lists say which variables compilers read.
 * Where a script or an unknown program takes part, the lists do not apply. */
#pragma once

#include "client/call.h"

enum {
    VARIABLES_CODE = 1 << 0,    /* May be read by the tools that steps run. */
    VARIABLES_SEARCH = 1 << 1,  /* Read by preprocessors. */
    VARIABLES_STYLE = 1 << 2,   /* Decide only how messages look. */
    VARIABLES_RUNTIME = 1 << 3, /* Needed to start a tool, and covered by its digest. */
    VARIABLES_DRIVER = 1 << 4,  /* Read by drivers, and covered by their plans. */
    VARIABLES_KNOWN = (1 << 5) - 1,
    VARIABLES_OTHER = 1 << 5,
    VARIABLES_ALL = VARIABLES_KNOWN | VARIABLES_OTHER,
};

/* The assignments of those groups, sorted. Cubby's own variables are in none. */
struct strings environment_select(struct arena *arena, const struct strings *env, unsigned groups);
/* Tells one boot of one machine from another, and with that the processor behind `native`. */
const char *environment_machine(struct arena *arena);
