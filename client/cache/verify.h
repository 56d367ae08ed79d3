/* The settings `verify` and `recache`: a call compiles although the cache may have its result. The
 * daemon compares each entry as it is stored, and disputes one that differs. */
#pragma once

#include "client/report/verdict.h"

bool verify_is_due(const struct settings *settings);

/* After the compile. True if there was something to compare with, which the verdict then says. */
bool verify_conclude(struct build *build, const struct whole *whole, struct verdict *verdict);

/* Has the daemon drop and dispute the result with this file. `key` is its local key, or NULL. */
MUST_CHECK bool verify_doubt(struct daemon *daemon, const struct digest *key,
                             const struct digest *file, const char *note, Local__Reply **reply,
                             struct error *err);
