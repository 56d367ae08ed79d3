/* The client's entries in the local store, less those that have been withdrawn.
 *
 * Each entry lists its sources, the shared results that it is or was built from, with the epoch at
 * which they came. A withdrawal starts a new epoch and leaves a tombstone in the store. So a hit
 * whose sources are of this epoch checks nothing, and the same result can come again later. A
 * tombstone is newer than the entries that it ends, so eviction takes them first. */
#pragma once

#include "proto/wire/message.h"
#include "storage/store/store.h"

#include <stdatomic.h>

struct local_cache {
    struct store *store;
    pthread_mutex_t withdrawing;
    _Atomic uint64_t epoch;
    _Atomic uint64_t floor; /* Everything from before this epoch is withdrawn. */
};

/* The caller closes the store. */
MUST_CHECK bool local_cache_open(struct local_cache *cache, const char *dir, struct error *err);
void local_cache_set_limit(struct local_cache *cache, uint64_t max_size); /* For later runs too. */

/* NULL on a miss, and for an entry that has been withdrawn. Its files are not inlined. */
Local__Entry *local_cache_get(struct local_cache *cache, const uint8_t *key, struct arena *arena);
/* The same, but counts as no use. */
Local__Entry *local_cache_peek(struct local_cache *cache, const uint8_t *key, struct arena *arena);
struct listed_entries local_cache_list(struct local_cache *cache, struct arena *arena);
void local_cache_remove(struct local_cache *cache, const uint8_t *key);
/* Checks the entry, and moves its inlined files into the store. */
MUST_CHECK bool local_cache_take_files(struct local_cache *cache, Local__Entry *entry,
                                       struct error *err);
/* Takes the files and stores the entry. Its kind decides whether it replaces one that exists. */
MUST_CHECK bool local_cache_put(struct local_cache *cache, const uint8_t *key, Local__Entry *entry,
                                struct error *err);

MUST_CHECK bool entry_check(const Local__Entry *entry, struct error *err); /* Its kind and names. */
/* For an entry that local_cache_take_files() has checked. */
struct digests entry_blobs(struct arena *arena, const Local__Entry *entry);
Local__Source *source_new(struct arena *arena, const struct digest *id, uint64_t epoch);

/* tombstones.c */

void tombstones_load(struct local_cache *cache);
/* Takes the ids of results, in hex. One that is `banned` is not fetched again either. */
void tombstones_add(struct local_cache *cache, char *const *ids, size_t count, bool banned);
void tombstones_add_all(struct local_cache *cache);
/* Whether one of its sources has been withdrawn since it came. */
bool tombstones_cover(struct local_cache *cache, const Local__Entry *entry);
/* Whether it has ever been withdrawn, whenever it came. */
bool tombstones_name(struct local_cache *cache, const Local__Source *source);
bool tombstones_is_banned(struct local_cache *cache, const struct digest *id);
