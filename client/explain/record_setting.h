/* Which setting would have made a miss a hit. One is named only if the two records agree in all
 * else, and each difference is of a kind that the setting is known to take out of the key. */
#pragma once

#include "client/explain/comparison.h"

/* As a config file has it, or NULL. Both compiles would have needed it. */
const char *record_setting(const struct comparison *comparison);
/* Whether `paths = relative` takes the checkout's place out of every step of the compile. */
bool record_paths_can_be_relative(const struct comparison *comparison);
/* The first definition after a -D that holds one of the project's folders, or NULL. */
const char *record_macro_with_path(const struct plan *plan, const struct strings *argv);
