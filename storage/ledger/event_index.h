/* The index of the history. New rows wait in memory, where queries see them, and go to LMDB in
 * batches. Whenever LMDB's file is behind, absent or damaged, its rows are read again from the
 * history. That can take long, and appending does not wait for it. */
#pragma once

#include "storage/database/database.h"
#include "storage/ledger/history.h"
#include "storage/ledger/rows.h"

#include <stdatomic.h>

enum event_index_table {
    EVENT_META,
    EVENT_ROWS,
};

enum {
    BATCH_ROWS = 1 << 14 /* So many are worth a commit. */
};

extern const struct schema EVENT_INDEX_SCHEMA;

struct event_index {
    struct history *history;
    struct database *database;
    atomic_bool closing;

    pthread_mutex_t commit_lock; /* Taken first. */
    struct position indexed;     /* LMDB has the rows of all before this. */
    uint64_t swept;              /* And none with a lower serial than this. */

    pthread_rwlock_t ready_lock; /* Shared by queries; taken alone to catch up. */
    atomic_bool ready;           /* Changes under the history's lock too. */
    _Atomic uint64_t reading;    /* The segment that it has caught up to. */

    /* Under the history's lock, in order of serials. Only a committer changes `older`. */
    struct rows older, newer;
    bool dropped; /* Rows that came while it was not ready, and must be read from the history. */
};

MUST_CHECK bool event_index_open(struct event_index *index, const char *path,
                                 struct history *history, struct error *err);
void event_index_release(struct event_index *index); /* Safe on a zeroed index. */

/* These two need the history's lock. The first fails if LMDB has taken no rows for long. */
MUST_CHECK bool event_index_make_room(struct event_index *index, struct error *err);
void event_index_add(struct event_index *index, const struct rows *rows, struct location location);

/* Checks the file and catches up, unless that is done. */
void event_index_prepare(struct event_index *index);
/* Commits the rows that wait, and removes some of those whose events are gone. */
MUST_CHECK bool event_index_commit(struct event_index *index, struct error *err);
/* False if it did not `wait` for an index that is not ready. It then finds only the newest events.
 */
bool event_index_find(struct event_index *index, const struct term *term, struct range range,
                      bool wait, struct locations *found);
