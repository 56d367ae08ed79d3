/* The shared results that a local store may no longer use.
 *
 * Each entry lists its sources with the epoch at which they came. A withdrawal starts a new epoch
 * and leaves a tombstone in the store. So a hit whose sources are of this epoch checks nothing, and
 * the same result can come again later. A tombstone is newer than the entries that it ends, so
 * eviction takes them first. */
#pragma once

#include "proto/wire/message.h"
#include "storage/store/store.h"

#include <stdatomic.h>

struct withdrawals {
    struct store *store;
    pthread_mutex_t lock;
    _Atomic uint64_t epoch;
    _Atomic uint64_t floor; /* Everything from before this epoch is withdrawn. */
};

void withdrawals_load(struct withdrawals *withdrawals, struct store *store);
/* Takes ids in hex. A result that is `distrusted` is not fetched again either. */
void withdrawals_add(struct withdrawals *withdrawals, char *const *ids, size_t count,
                     bool distrusted);
void withdrawals_add_all(struct withdrawals *withdrawals);

bool withdrawals_end(struct withdrawals *withdrawals, const Local__Entry *entry);
bool withdrawals_distrust(struct withdrawals *withdrawals, const struct digest *id);

Local__Source *source_new(struct arena *arena, const struct digest *id, uint64_t epoch);
