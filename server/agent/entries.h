/* The wrapper's entries in a store. */
#pragma once

#include "server/agent/withdrawals.h"

#include <ledger.pb-c.h>

/* NULL on a miss, and for an entry that has been withdrawn. Its files are not inlined. */
Local__Entry *entries_get(struct withdrawals *withdrawals, const uint8_t *key, struct arena *arena);

/* Inlines files while their sizes add up to no more than `limit`. Fails if one cannot be read. */
MUST_CHECK bool entries_inline(struct store *store, Local__Entry *entry, uint64_t limit,
                               struct arena *arena, struct error *err);

/* Checks the entry, and moves its inlined files into the store. */
MUST_CHECK bool entries_take_files(struct store *store, Local__Entry *entry, struct error *err);
/* The entry as a server would describe it. */
Cubby__Write *entries_describe(struct arena *arena, const uint8_t *key, const Local__Entry *entry);
/* Puts the id of an entry that can be shared at the head of its sources. */
void entries_name(struct arena *arena, const uint8_t *key, Local__Entry *entry, uint64_t epoch);

/* Takes the files and stores the entry. Its kind decides whether it replaces one that exists. */
MUST_CHECK bool entries_put(struct withdrawals *withdrawals, const uint8_t *key,
                            Local__Entry *entry, struct error *err);
