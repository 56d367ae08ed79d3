/* Changes to the index wait here, in memory, where look-ups see them, and are committed in batches
 * by one thread. So no caller waits for the disk, and the index is never written unsynced. Private
 * to storage/.
 *
 * The clock that orders uses counts bytes, not time. The distance between the clock and an item is
 * then a bound on how much has been used since, and a use of a recent item need not be written. */
#pragma once

#include "storage/store/index.h"

struct journal {
    struct database *index;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct table open, closing; /* Of `struct change`: gathering, and being committed. */
    uint64_t open_bytes;        /* Memory that `open` takes. */
    uint64_t clock, stored;
    bool urgent;
    struct error failure; /* Of the last commit. */
};

void journal_start(struct journal *journal, struct database *index);
void journal_release(struct journal *journal); /* Drops what was not committed. */

bool journal_find(struct journal *journal, struct bytes key, struct item *item, struct buf *value);
/* Fails if commits do, and too much waits for them. */
MUST_CHECK bool journal_has_room(struct journal *journal, struct error *err);
/* Waits only if the disk has fallen far behind. */
void journal_put(struct journal *journal, struct bytes key, uint64_t size, struct bytes value);
void journal_touch(struct journal *journal, struct bytes key, struct item found);
void journal_remove(struct journal *journal, struct bytes key);
/* Removes the item unless it has been used since the last commit. */
bool journal_evict(struct journal *journal, struct bytes key);

/* Returns when a batch has gathered, or on journal_wake(). */
void journal_await(struct journal *journal);
void journal_wake(struct journal *journal);
/* One thread at a time. A batch that cannot be written waits for the next commit. */
MUST_CHECK bool journal_commit(struct journal *journal, struct error *err);
/* From the committing thread: drops all that waits, and replaces the damaged index. */
void journal_renew(struct journal *journal);
