/* Changes to the index wait here, in memory, where look-ups see them, and one thread commits them
 * in batches. So no caller waits for the disk, and the index is never written unsynced.
 *
 * The clock that orders uses counts bytes, not time. The distance between the clock and an item is
 * then a bound on how much has been used since, and a use of a recent item need not be written. */
#pragma once

#include "storage/store/index.h"

struct memtable {
    struct database *index;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct table active, committing; /* Of `struct change`. */
    uint64_t active_bytes;           /* Memory that `active` takes. */
    uint64_t clock, stored;
    uint64_t mark; /* The first use of an item after this time is written, however recent it is. */
    bool urgent;
    struct error failure; /* Of the last commit. */
};

void memtable_start(struct memtable *memtable, struct database *index);
void memtable_release(struct memtable *memtable); /* Drops what was not committed. */

bool memtable_find(struct memtable *memtable, struct bytes key, struct item *item,
                   struct buf *value);
/* Fails if commits do, and too much waits for them. */
MUST_CHECK bool memtable_has_room(struct memtable *memtable, struct error *err);
/* Waits only if the disk has fallen far behind. */
void memtable_put(struct memtable *memtable, struct bytes key, uint64_t size, struct bytes value);
void memtable_touch(struct memtable *memtable, struct bytes key, struct item found);
void memtable_remove(struct memtable *memtable, struct bytes key);
/* Sets the mark to `at`, or to the present if that is 0, and returns it. */
uint64_t memtable_mark(struct memtable *memtable, uint64_t at);
/* Removes the item unless it has been used since the last commit. */
bool memtable_evict(struct memtable *memtable, struct bytes key);

/* Returns when a batch has gathered, or on memtable_wake(). */
void memtable_await(struct memtable *memtable);
void memtable_wake(struct memtable *memtable);
/* One thread at a time. A batch that cannot be written waits for the next commit. */
MUST_CHECK bool memtable_commit(struct memtable *memtable, struct error *err);
/* From the committing thread: drops all that waits, and replaces the damaged index. */
void memtable_reset(struct memtable *memtable);
