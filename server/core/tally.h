/* Adds up what a fleet did: named counts, and the toolchains in use. Not locked. */
#pragma once

#include "common/arena.h"

#include <ledger.pb-c.h>

/* Each copies what it keeps. There are limits to the number and length of names. */
void tally_count(struct arena *arena, Cubby__Usage *usage, const char *name, uint64_t value);
void tally_toolchain(struct arena *arena, Cubby__Usage *usage, const Cubby__Toolchain *toolchain);
void tally_merge(struct arena *arena, Cubby__Usage *usage, const Cubby__Usage *more);
