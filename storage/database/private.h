/* What the files of the database share. */
#pragma once

#include "storage/database/database.h"

#include <lmdb.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define FORMAT_KEY "format" /* In the first table, with no seal. */

enum {
    DATABASE_FORMAT = 1,
    SEAL_SIZE = 9, /* A version byte and a checksum. */
};

struct database {
    char *path, *aside;
    const struct table_spec *tables;
    size_t table_count;
    pthread_rwlock_t swap_lock; /* Shared by readers, so that `env` outlasts them. */
    MDB_env *env;               /* NULL while no file can be made. */
    MDB_dbi handles[DATABASE_MAX_TABLES];
    const char *_Atomic damage; /* The first cause, or NULL. */
    struct paths *paths;        /* During a write. */
    struct stat file;           /* After the last check or write. */
};

struct transaction {
    struct database *database;
    MDB_txn *handle;
    MDB_cursor *cursor;
    int status;
};

/* These return 0, an errno or one of LMDB's codes. */
int environment_open(struct database *database);
int database_transact(struct database *database, unsigned flags, transaction_fn *body,
                      void *context);
/* Condemns the file, unless the failure is no fault of it, as on a full disk. */
void database_judge(struct database *database, int status, int fault);
const char *database_strerror(const struct database *database, int status);

bool seal_open(struct bytes key, struct bytes record, struct bytes *payload);
int key_compare(struct bytes left, struct bytes right); /* LMDB's order. */
