/* A miss, and an earlier compile of its source. */
#pragma once

#include "client/explain/explanation.h"

#include <entry.pb-c.h>

struct comparison {
    const struct plan *plan;
    const struct compilation *done;
    const Entry__CompileRecord *now, *before;
    const char *there; /* Names the earlier compile for people. */
    struct explanation *why;
};
