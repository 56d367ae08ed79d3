/* An LMDB file that may be damaged. Nothing else in Cubby calls LMDB.
 *
 * LMDB has no checksums, and follows whatever numbers it finds in its pages. So this module adds a
 * checksum to each value, checks pages before LMDB writes to them (pages.h), and catches the faults
 * of a reader (trap.h). At the first sign of damage the whole file counts as damaged: every
 * transaction fails until the owner resets it.
 *
 * Any thread may read. One thread at a time may write, check or reset. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"

enum {
    DATABASE_MAX_TABLES = 4
};

struct schema {
    size_t count;
    struct {
        const char *name;
        bool no_checksums;
    } tables[DATABASE_MAX_TABLES];
};

struct database;
struct transaction;

/* `schema` must last. A file that is damaged opens too, and database_damaged() says so. Fails with
 * ERR_UNSUPPORTED for a later format. */
MUST_CHECK struct database *database_open(const char *path, const struct schema *schema,
                                          struct error *err);
void database_close(struct database *database); /* Accepts NULL. */

bool database_damaged(struct database *database);
/* Reads the whole file, unless nothing but this database has changed it since the last check. Each
 * write does so first. False if it is damaged. */
bool database_check(struct database *database);
/* Moves the file to PATH.damaged, and goes on with an empty one. If there is no room for that, the
 * database reads as empty and each write tries again. */
void database_reset(struct database *database);

/* May be cut short at any point, so it must hold no lock and own no memory. */
typedef void transaction_fn(struct transaction *txn, void *context);
/* False if what the function saw cannot be trusted. */
MUST_CHECK bool database_read(struct database *database, transaction_fn *run, void *context);
/* Commits and syncs. */
MUST_CHECK bool database_write(struct database *database, transaction_fn *run, void *context,
                               struct error *err);

/* `table` is a position in the schema. After a failure these do nothing, and the
 * transaction fails as a whole. What they return lasts until the next change. */
bool txn_get(struct transaction *txn, size_t table, struct bytes key, struct bytes *value);
void txn_put(struct transaction *txn, size_t table, struct bytes key, struct bytes value);
void txn_remove(struct transaction *txn, size_t table, struct bytes key);
void txn_set_damage(struct transaction *txn, const char *cause); /* `cause` must last. */

/* False ends the scan. It may read, but not change anything. */
typedef bool txn_visit_fn(void *context, struct bytes key, struct bytes value);
/* Visits keys from `start` upwards, or those below `start` downwards. An empty one is no limit. */
void txn_scan(struct transaction *txn, size_t table, struct bytes start, bool downwards,
              txn_visit_fn *visit, void *context);

/* These work on a file that this process has not opened. */

/* False if the record is malformed. */
typedef bool database_visit_fn(void *context, size_t table, struct bytes key, struct bytes value);
/* Checks a file that nobody writes; damage is ERR_CORRUPT. One that is absent or empty is whole.
 * `visit` may be NULL. */
MUST_CHECK bool database_inspect(const char *path, const struct schema *schema,
                                 database_visit_fn *visit, void *context, struct error *err);
/* Copies its last commit, while another process may write. */
MUST_CHECK bool database_copy(const char *path, const char *to, struct error *err);
