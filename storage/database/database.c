/* Running transactions in a guard, and telling damage from other failures. */
#include "storage/database/private.h"

#include "common/clock.h"
#include "storage/database/guard.h"
#include "storage/database/pages.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/statvfs.h>

bool database_damaged(struct database *database)
{
    return database->damage != NULL;
}

void database_condemn(struct database *database, const char *cause)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&database->damage, &none, cause);
}

void database_judge(struct database *database, int status, int fault)
{
    if (fault)
        database_condemn(database, fault == SIGBUS    ? "LMDB read beyond the end of the file"
                                   : fault == SIGABRT ? "an assertion in LMDB failed"
                                                      : "LMDB followed a wrong address");
    else if (status < 0 && status != MDB_READERS_FULL && status != MDB_MAP_FULL &&
             status != MDB_TXN_FULL)
        database_condemn(database, mdb_strerror(status));
}

/* LMDB reports a short write as EIO. */
const char *database_strerror(const struct database *database, int status)
{
    struct statvfs disk;
    bool full = status == EIO && statvfs(database->path, &disk) == 0 && !disk.f_bavail;
    return mdb_strerror(full ? ENOSPC : status);
}

struct run {
    struct transaction txn;
    unsigned flags;
    transaction_fn *body;
    void *context;
};

static void end_transaction(void *context)
{
    struct transaction *txn = context;
    if (txn->cursor)
        mdb_cursor_close(txn->cursor);
    mdb_txn_abort(txn->handle);
}

static void run_transaction(void *context)
{
    struct run *run = context;
    struct transaction *txn = &run->txn;
    /* If the file is cut to nothing, this faults before LMDB has taken a lock or memory. */
    MDB_envinfo info;
    mdb_env_info(txn->database->env, &info);
    /* A back-up that was killed would keep old pages from being used again. */
    if (run->flags != MDB_RDONLY)
        mdb_reader_check(txn->database->env, NULL);
    if ((txn->status = mdb_txn_begin(txn->database->env, NULL, run->flags, &txn->handle)))
        return;
    run->body(txn, run->context);
    if (txn->status)
        mdb_txn_abort(txn->handle);
    else
        txn->status = mdb_txn_commit(txn->handle);
}

int database_transact(struct database *database, unsigned flags, transaction_fn *body,
                      void *context)
{
    if (database->damage)
        return MDB_CORRUPTED;
    struct run run = {{.database = database}, flags, body, context};
    int fault = (flags == MDB_RDONLY ? guard_run : guard_run_on_heap)(run_transaction, &run);
    /* A write works on copies of pages in the heap, and may have overrun them on its way here. */
    if (fault == SIGSEGV && flags != MDB_RDONLY) {
        bool moved = rename(database->path, database->aside) == 0;
        if (!guard_restart() && moved)
            rename(database->aside, database->path);
    }
    database_judge(database, run.txn.status, fault);
    if (fault && run.txn.handle)
        guard_run(end_transaction, &run.txn);
    return fault ? MDB_CORRUPTED : run.txn.status;
}

bool database_read(struct database *database, transaction_fn *run, void *context)
{
    pthread_rwlock_rdlock(&database->swap_lock);
    bool done =
        database->env ? !database_transact(database, MDB_RDONLY, run, context) : !database->damage;
    pthread_rwlock_unlock(&database->swap_lock);
    return done;
}

/* Whether the file has changed since the last call. */
static bool look_at_file(struct database *database, int *fd)
{
    struct stat now, before = database->file;
    if (!database->env || mdb_env_get_fd(database->env, fd) != 0 || fstat(*fd, &now) != 0)
        return false;
    database->file = now;
    return now.st_size != before.st_size || clock_ns_of(now.st_mtim) != clock_ns_of(before.st_mtim);
}

bool database_check(struct database *database)
{
    int fd;
    const char *problem = !database->damage && look_at_file(database, &fd)
                              ? pages_check(fd, database->tables, database->table_count, NULL, NULL)
                              : NULL;
    if (problem)
        database_condemn(database, problem);
    return !database->damage;
}

bool database_write(struct database *database, transaction_fn *run, void *context,
                    struct error *err)
{
    int status = 0, fd = -1;
    if (!database->env && !database->damage) {
        pthread_rwlock_wrlock(&database->swap_lock);
        status = environment_open(database);
        pthread_rwlock_unlock(&database->swap_lock);
    }
    if (!status && (!database_check(database) || mdb_env_get_fd(database->env, &fd) != 0))
        status = MDB_CORRUPTED;
    if (!status) {
        database->paths = paths_start(fd, database->tables, database->table_count);
        status = database_transact(database, 0, run, context);
        paths_end(database->paths);
        look_at_file(database, &fd);
    }
    const char *damage = database->damage;
    return !status || FAIL(err, damage ? ERR_CORRUPT : ERR_IO, "cannot write %s: %s",
                           database->path, damage ? damage : database_strerror(database, status));
}
