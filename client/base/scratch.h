/* A call's private folder for intermediate files. It is locked while the call lives, so a later
 * call can tell that it was abandoned, and remove it. */
#pragma once

#include "client/base/call.h"

struct scratch {
    const char *path; /* NULL until it is made. Its folder "tmp" is TMPDIR for every tool. */
    int lock;
};

/* Takes the first temporary folder that has room. */
MUST_CHECK bool scratch_make(struct scratch *scratch, const struct call *call, struct error *err);
void scratch_release(struct scratch *scratch); /* Removes it. */
/* Whether so little room is left that a tool may have run out of it. */
bool scratch_is_tight(const char *path);
bool scratch_is_full(const char *path); /* Next to none is left. */
