/* User namespaces, which a worker's sandbox needs and many systems deny. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

/* With it, cubbyd prints nothing, or two lines: what is denied, and the cure. */
#define USERNS_CHECK_OPTION "--check-user-namespaces"

/* Makes this process, which has no threads, a member of a new user namespace and of the other new
 * namespaces that `flags` names. It keeps its user and group. False sets errno. */
bool userns_enter(int flags);
/* Tries, in a child, what a sandbox needs. Fails with ERR_DENIED, and says which part. */
MUST_CHECK bool userns_check(struct error *err);
/* What to change so that this process may use them. `proc` is normally /proc. */
const char *userns_cure(struct arena *arena, const char *proc);
