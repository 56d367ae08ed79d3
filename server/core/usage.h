/* Adds up what a fleet did: named counts, and the toolchains in use. Not locked. */
#pragma once

#include "common/arena.h"

#include <ledger.pb-c.h>

/* Each copies what it keeps. There are limits to the number and length of names. */
void usage_add_count(struct arena *arena, Cubby__Usage *usage, const char *name, uint64_t value);
void usage_add_toolchain(struct arena *arena, Cubby__Usage *usage,
                         const Cubby__Toolchain *toolchain);
void usage_add_runner(struct arena *arena, Cubby__Usage *usage, const Cubby__Runner *runner);
void usage_merge(struct arena *arena, Cubby__Usage *usage,
                 const Cubby__Usage *more); /* No runners. */
/* Whether one more runner with all of these toolchains is sure to be within those limits. */
bool usage_has_room(const Cubby__Usage *usage, const Cubby__Usage *more);

uint64_t usage_sum(uint64_t left, uint64_t right); /* It stops where JavaScript is still exact. */
const char *usage_toolchain_name(struct arena *arena, const Cubby__Toolchain *toolchain);
