/* The settings `verify` and `recache`: a call compiles although the cache may have its result. The
 * daemon compares each entry as it is stored, and disputes one that differs. */
#pragma once

#include "client/report/verdict.h"

bool verify_is_due(const struct settings *settings);

/* After a step. If the cached result is the same program in another form, the compile goes on from
 * that one, so that the later steps have the cached keys and are compared exactly. */
MUST_CHECK bool verify_follow(const struct lookup *lookup, struct step *step, struct error *err);
/* The cached manifest may have been built from yet another form. This lets the server tell. */
void verify_name_varying(struct build *build, Local__Put *manifest);

/* After the compile. True if there was something to compare with, which the verdict then says. */
bool verify_conclude(struct build *build, const struct whole *whole, struct verdict *verdict);

/* Has the daemon drop and dispute the result with this file. `key` is its local key, or NULL. */
MUST_CHECK bool verify_doubt(struct daemon *daemon, const struct digest *key,
                             const struct digest *file, const char *note, Local__Reply **reply,
                             struct error *err);
