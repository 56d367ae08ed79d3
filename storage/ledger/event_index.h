/* The index of the history. New rows wait in memory, where queries see them, and go to LMDB in
 * batches. Whenever LMDB's file is behind, absent or damaged, its rows are read again from the
 * history. */
#pragma once

#include "storage/database/database.h"
#include "storage/ledger/history.h"
#include "storage/ledger/rows.h"

#include <stdatomic.h>

enum event_index_table {
    EVENT_META,
    EVENT_ROWS,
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
    bool ready;

    /* Under the history's lock, in order of serials. Only a committer changes `older`. */
    struct rows older, newer;
};

MUST_CHECK bool event_index_open(struct event_index *index, const char *path,
                                 struct history *history, struct error *err);
void event_index_release(struct event_index *index); /* Safe on a zeroed index. */

/* Checks the file and catches up, unless that is done. */
void event_index_prepare(struct event_index *index);
/* Commits the rows that wait, and removes some of those whose events are gone. */
MUST_CHECK bool event_index_commit(struct event_index *index, struct error *err);
void event_index_find(struct event_index *index, const struct term *term, struct range range,
                      struct locations *found);
