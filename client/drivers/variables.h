/* Reading the environment cannot be observed, so each driver lists the variables that its tools
 * read. Where a script or an unknown program takes part, the lists do not apply. */
#pragma once

#include "common/arena.h"

enum {
    VARIABLES_CODE = 1 << 0,    /* May be read by the tools that steps run. */
    VARIABLES_SEARCH = 1 << 1,  /* Read by preprocessors. */
    VARIABLES_STYLE = 1 << 2,   /* Decide only how messages look. */
    VARIABLES_RUNTIME = 1 << 3, /* Needed to start a tool, and covered by its digest. */
    VARIABLES_DRIVER = 1 << 4,  /* Read by drivers, and covered by their plans. */
    VARIABLES_KNOWN = (1 << 5) - 1,
    VARIABLES_OWN = 1 << 5, /* Set by Cubby or the shell, and in no key. */
};

/* The first rule that fits counts. A driver lists its exact names, and then puts the rest of its
 * tools' families into VARIABLES_CODE, since an unknown member may do anything. */
struct variable_rule {
    unsigned group;
    const char *const *patterns;
};

bool variables_may_show(const char *assignment); /* It holds options, and no secret. */
/* The assignments of those groups, sorted. Cubby's own variables are in none. */
struct strings variables_select(struct arena *arena, const struct strings *env, unsigned groups);
