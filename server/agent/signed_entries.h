/* What a local entry remembers of a bucket's or a pack's signatures. Beside the results that it was
 * built from, its sources name the keys that signed them. So a writer can be withdrawn like a
 * result, a caller with other trust_keys is not served it, and whatever is built from it says so.
 */
#pragma once

#include "proto/signed/entry.h"
#include "server/agent/local_cache.h"

/* Adds all sources but the entry's own id, and keeps the envelope for a pack. */
void entry_add_signed(struct arena *arena, Local__Entry *entry, const struct signed_entry *from,
                      uint64_t epoch);
/* For an entry that was made here, and will be signed with this key. */
Local__Source *source_of_own_key(struct arena *arena, const struct public_key *key, uint64_t epoch);
/* Whether the setting accepts every key among its sources. */
bool entry_is_trusted(const Local__Entry *entry, const char *trust_keys);

/* The entry as a remote or a pack takes it. `cursor` is the last decision that the cache has seen.
 */
struct outgoing_entry entry_outgoing(struct arena *arena, const uint8_t *key,
                                     const Local__Entry *entry, struct bytes origin,
                                     uint64_t cursor);
