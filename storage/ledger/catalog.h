/* The index of the history. New rows wait in memory, where queries see them, and go to LMDB in
 * batches. All of it can be read again from the history's files, and is whenever LMDB's file is
 * behind, absent or damaged. Private to storage/. */
#pragma once

#include "storage/database/database.h"
#include "storage/ledger/history.h"
#include "storage/ledger/rows.h"

#include <stdatomic.h>

enum catalog_table {
    CATALOG_META,
    CATALOG_ROWS,
};

extern const struct schema CATALOG_SCHEMA;

struct catalog {
    struct history *history;
    struct database *database;
    atomic_bool closing;

    pthread_mutex_t commit_lock; /* Taken first. */
    struct mark indexed;         /* LMDB has the rows of all before this. */
    uint64_t swept;              /* And none with a lower serial than this. */

    pthread_rwlock_t ready_lock; /* Shared by queries; taken alone to catch up. */
    bool ready;

    /* Under the history's lock, in order of serials. Only a committer changes `older`. */
    struct rows older, newer;
};

MUST_CHECK bool catalog_open(struct catalog *catalog, const char *path, struct history *history,
                             struct error *err);
void catalog_release(struct catalog *catalog); /* Safe on a zeroed catalog. */

/* Checks the file and catches up, unless that is done. */
void catalog_prepare(struct catalog *catalog);
/* Commits the rows that wait, and removes some of those whose events are gone. */
MUST_CHECK bool catalog_commit(struct catalog *catalog, struct error *err);
void catalog_find(struct catalog *catalog, const struct term *term, struct span span,
                  struct places *found);
