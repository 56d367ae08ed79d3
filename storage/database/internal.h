/* What the files of storage/database share. */
#pragma once

#include "storage/database/database.h"

#include <lmdb.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define FORMAT_KEY "format" /* In the first table, with no checksum. */

enum {
    DATABASE_FORMAT = 1
};

struct database {
    char *path;
    const struct schema *schema;
    pthread_rwlock_t env_lock; /* Shared by readers, so that `env` outlasts them. */
    MDB_env *env;              /* NULL while no file can be made. */
    MDB_dbi handles[DATABASE_MAX_TABLES];
    const char *_Atomic damage; /* The first cause, or NULL. */
    struct stat file;           /* After the last check or write. */
};

struct transaction {
    struct database *database;
    struct page_check *pages; /* NULL unless it writes. */
    MDB_txn *handle;
    MDB_cursor *cursor;
    int status; /* Of the first failure: an errno, or one of LMDB's codes. */
};

void database_set_damage(struct database *database, const char *cause); /* NULL changes nothing. */
/* False if the record fails its checksum. */
bool record_payload(struct bytes key, struct bytes record, struct bytes *payload);
int key_compare(struct bytes left, struct bytes right); /* LMDB's order. */
