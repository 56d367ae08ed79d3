/* The settings `verify` and `recache`: a call compiles although the cache may have its result. The
 * daemon compares each entry as it is stored, and disputes one that differs. */
#pragma once

#include "client/cache/output.h"

bool verify_is_due(const struct settings *settings);
/* After a step. If the cached result is the same program in another form, the compile goes on from
 * that one, so that the later steps have the cached keys and are compared exactly. */
MUST_CHECK bool verify_follow(const struct lookup *lookup, struct step_result *result,
                              struct error *err);
/* The cached manifest may have been built from yet another form. This lets the server tell. */
void verify_name_varying(struct lookup *manifest, const struct step_results *results);
/* Compares the output that a direct hit would have given, which may outlive the entries that it was
 * made from. Adds what it finds to `verification`. */
void verify_direct(struct daemon *daemon, const struct output *cached, const struct output *fresh,
                   const struct step_results *results, struct verification *verification);
/* Has the daemon drop and dispute the result with this file. `key` is its local key, or NULL. */
MUST_CHECK bool verify_doubt(struct daemon *daemon, const struct digest *key,
                             const struct digest *file, const char *note, Local__Reply **reply,
                             struct error *err);
