/* A call's private folder for intermediate files. It is locked while the call lives, so a later
 * call can tell that it was abandoned, and remove it. */
#pragma once

#include "client/call.h"

/* Takes the first temporary folder that has room. */
MUST_CHECK bool scratch_make(const struct call *call, const char **path, int *lock,
                             struct error *err);
void scratch_remove(const char *path, int *lock);
/* Whether so little room is left that a tool may have run out of it. */
bool scratch_is_tight(const char *path);
bool scratch_is_full(const char *path); /* Next to none is left. */
