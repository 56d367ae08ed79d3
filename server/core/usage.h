/* Adds up what a fleet did: named counts, and the toolchains in use. Not locked. */
#pragma once

#include "common/arena.h"

#include <ledger.pb-c.h>

/* Each copies what it keeps. There are limits to the number and length of names. */
void usage_add_count(struct arena *arena, Cubby__Usage *usage, const char *name, uint64_t value);
void usage_add_toolchain(struct arena *arena, Cubby__Usage *usage,
                         const Cubby__Toolchain *toolchain);
void usage_merge(struct arena *arena, Cubby__Usage *usage, const Cubby__Usage *more);
