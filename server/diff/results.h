/* Compares results by their files, which it reads from a store. */
#pragma once

#include "proto/entry/result_id.h"
#include "storage/store/store.h"

/* True for the same id, and for entries that differ only in the line breaks of dependency files
 * or in the times that a tool prints. Reads the files in question, bodies too, from the store. */
bool results_agree(struct store *store, const Cubby__Write *left, const Cubby__Write *right);

/* True also if they differ only in the form that cicc gave their PTX; see diff/ptx.h. */
bool results_are_alike(struct store *store, const Cubby__Write *left, const Cubby__Write *right);
/* Whether all of `others` are alike in some file, or some function of PTX, and `write` is not. */
bool result_stands_apart(struct store *store, const Cubby__Write *write,
                         const Cubby__Write *const *others, size_t count);
bool result_is_whole(struct store *store, const Cubby__Write *write); /* Its files are stored. */

/* The key version that an entry's body states, or 0 if there is no such body in the store. */
uint32_t result_key_version(struct store *store, const Cubby__Write *write);
