/* One compile writes several results: its steps, a manifest with its object, and pointers that lead
 * to those. Admins are shown the compile. Its writes have one writer and one origin. */
#pragma once

#include "proto/wire/message.h"

#include <trust.pb-c.h>

bool writes_share_compile(const Cubby__Write *left, const Cubby__Write *right);
/* Of one compile's writes, newest first, the first with the highest rank has its object. */
int write_rank_in_compile(const Cubby__Write *write);

/* Takes entries, newest first, and gives one for each compile: the entry with its object,
 * or a copy of it that has the others as `steps`. The compiles are in the order of their first
 * entries. */
Cubby__Entry **compiles_fold(struct arena *arena, Cubby__Entry *const *entries, size_t count,
                             size_t *folded);
/* The serial of its newest write, which is a compile's place in a list. */
uint64_t compile_serial(const Cubby__Entry *compile);
