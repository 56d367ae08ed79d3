/* Opening, replacing and copying the file, and running transactions on it. */
#include "storage/database/internal.h"

#include "common/clock.h"
#include "common/log.h"
#include "storage/database/pages.h"
#include "storage/database/trap.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    MAX_READERS = 4096,
    LOCK_FILE_SIZE = MAX_READERS * 64 + 4096,
};

bool database_damaged(struct database *database)
{
    return database->damage != NULL;
}

void database_set_damage(struct database *database, const char *cause)
{
    const char *none = NULL;
    atomic_compare_exchange_strong(&database->damage, &none, cause);
}

/* Some failures are no fault of the file, such as a full disk. */
static void detect_damage(struct database *database, int status, int fault)
{
    if (fault)
        database_set_damage(database, fault == SIGBUS    ? "LMDB read beyond the end of the file"
                                      : fault == SIGABRT ? "an assertion in LMDB failed"
                                                         : "LMDB followed a wrong address");
    else if (status < 0 && status != MDB_READERS_FULL && status != MDB_MAP_FULL &&
             status != MDB_TXN_FULL)
        database_set_damage(database, mdb_strerror(status));
}

/* LMDB returns EIO for a short write. */
static const char *status_text(const struct database *database, int status)
{
    struct statvfs disk;
    bool full = status == EIO && statvfs(database->path, &disk) == 0 && !disk.f_bavail;
    return mdb_strerror(full ? ENOSPC : status);
}

struct run {
    struct transaction txn;
    bool writes;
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
    if (run->writes)
        mdb_reader_check(txn->database->env, NULL);
    unsigned flags = run->writes ? 0 : MDB_RDONLY;
    if ((txn->status = mdb_txn_begin(txn->database->env, NULL, flags, &txn->handle)))
        return;
    run->body(txn, run->context);
    if (txn->status)
        mdb_txn_abort(txn->handle);
    else
        txn->status = mdb_txn_commit(txn->handle);
}

/* Returns 0, an errno or one of LMDB's codes. */
static int transact(struct run run)
{
    if (run.txn.database->damage)
        return MDB_CORRUPTED;
    int fault = trap_run(run_transaction, &run);
    detect_damage(run.txn.database, run.txn.status, fault);
    if (fault && run.txn.handle)
        trap_run(end_transaction, &run.txn);
    return fault ? MDB_CORRUPTED : run.txn.status;
}

static void on_assertion(MDB_env *env, const char *message)
{
    (void)env;
    (void)message;
    trap_abort();
}

static void close_handle(void *env)
{
    mdb_env_close(env);
}

static void close_environment(struct database *database)
{
    if (database->env)
        trap_run(close_handle, database->env);
    database->env = NULL;
}

/* The map reserves address space only. Where that is limited, a smaller one has to do. */
static int map_file(struct database *database, unsigned flags)
{
    int status = ENOMEM;
    for (size_t map = SIZE_MAX > UINT32_MAX ? (size_t)(UINT64_C(1) << 38) : 1U << 30;
         status == ENOMEM && map >= 1U << 26; map /= 4) {
        close_environment(database);
        if (!(status = mdb_env_create(&database->env)) &&
            !(status = mdb_env_set_assert(database->env, on_assertion)) &&
            !(status = mdb_env_set_mapsize(database->env, map)) &&
            !(status = mdb_env_set_maxdbs(database->env, DATABASE_MAX_TABLES)) &&
            !(status = mdb_env_set_maxreaders(database->env, MAX_READERS)))
            status = mdb_env_open(database->env, database->path,
                                  flags | MDB_NOSUBDIR | MDB_NOTLS | MDB_NORDAHEAD, 0600);
    }
    return status;
}

/* LMDB maps its lock file, and a hole in that would be a fault on a full disk. */
static int reserve_lock_file(const struct database *database)
{
    AUTO_FREE char *path = xprintf("%s-lock", database->path);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? errno : posix_fallocate(fd, 0, LOCK_FILE_SIZE);
}

static bool is_empty(int fd)
{
    return fd < 0 || lseek(fd, 0, SEEK_END) == 0;
}

/* A later format repeats its version byte, which one flipped bit does not. */
static void open_tables(struct transaction *txn, void *context)
{
    struct database *database = txn->database;
    unsigned flags = *(const bool *)context ? MDB_CREATE : 0;
    MDB_val name = {sizeof FORMAT_KEY - 1, FORMAT_KEY}, format = {1, &(char){DATABASE_FORMAT}};
    MDB_dbi *handles = database->handles;
    if ((txn->status =
             mdb_dbi_open(txn->handle, database->schema->tables[0].name, flags, handles)) ||
        (txn->status = flags ? mdb_put(txn->handle, *handles, &name, &format, 0)
                             : mdb_get(txn->handle, *handles, &name, &format)))
        return;
    const uint8_t *version = format.mv_data;
    if (format.mv_size == 2 && version[0] == version[1] && version[0] > DATABASE_FORMAT)
        txn->status = ENOTSUP;
    else if (format.mv_size != 1 || version[0] != DATABASE_FORMAT)
        txn_set_damage(txn, "its version is damaged");
    for (size_t i = 1; i < database->schema->count && !txn->status; i++)
        txn->status =
            mdb_dbi_open(txn->handle, database->schema->tables[i].name, flags, &handles[i]);
}

static int open_environment(struct database *database)
{
    AUTO_CLOSE int fd = open(database->path, O_RDONLY | O_CLOEXEC);
    database_set_damage(database, is_empty(fd) ? NULL : pages_check_start(fd));
    int status = database->damage ? MDB_CORRUPTED : reserve_lock_file(database);
    MDB_envinfo info;
    if (!status && !(status = map_file(database, 0)) &&
        !(status = mdb_env_info(database->env, &info))) {
        bool is_new = !info.me_last_txnid;
        status = transact((struct run){{.database = database}, is_new, open_tables, &is_new});
    }
    detect_damage(database, status, 0);
    if (status)
        close_environment(database);
    return status;
}

struct database *database_open(const char *path, const struct schema *schema, struct error *err)
{
    struct database *database = xmalloc(sizeof *database);
    *database = (struct database){.path = xstrdup(path),
                                  .schema = schema,
                                  .env_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    int status = open_environment(database);
    if (!status || database->damage)
        return database;
    if (status == ENOTSUP)
        error_set(err, ERR_UNSUPPORTED, "%s was written by a later Cubby", path);
    else
        error_set(err, ERR_IO, "cannot open %s: %s", path, status_text(database, status));
    database_close(database);
    return NULL;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    close_environment(database);
    free(database->path);
    free(database);
}

bool database_read(struct database *database, transaction_fn *run, void *context)
{
    pthread_rwlock_rdlock(&database->env_lock);
    bool done = database->env ? !transact((struct run){{.database = database}, false, run, context})
                              : !database->damage;
    pthread_rwlock_unlock(&database->env_lock);
    return done;
}

/* Whether the file has changed since the last call. */
static bool file_changed(struct database *database, int *fd)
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
    if (!database->damage && file_changed(database, &fd))
        database_set_damage(database, pages_check_all(fd, database->schema, NULL, NULL));
    return !database->damage;
}

bool database_write(struct database *database, transaction_fn *run, void *context,
                    struct error *err)
{
    int status = 0, fd = -1;
    if (!database->env && !database->damage) {
        pthread_rwlock_wrlock(&database->env_lock);
        status = open_environment(database);
        pthread_rwlock_unlock(&database->env_lock);
    }
    if (!status && (!database_check(database) || mdb_env_get_fd(database->env, &fd) != 0))
        status = MDB_CORRUPTED;
    if (!status) {
        struct transaction txn = {database, .pages = pages_start_write(fd, database->schema)};
        status = transact((struct run){txn, true, run, context});
        pages_end_write(txn.pages);
        file_changed(database, &fd);
    }
    const char *damage = database->damage;
    return !status || FAIL(err, damage ? ERR_CORRUPT : ERR_IO, "cannot write %s: %s",
                           database->path, damage ? damage : status_text(database, status));
}

/* Once the folder has been deleted, the path may name the file of another process. */
static bool owns_path(const struct database *database)
{
    int fd;
    struct stat own, named;
    return !database->env || mdb_env_get_fd(database->env, &fd) != 0 || fstat(fd, &own) != 0 ||
           stat(database->path, &named) != 0 || own.st_ino == named.st_ino;
}

void database_reset(struct database *database)
{
    if (!owns_path(database))
        return;
    AUTO_FREE char *lock = xprintf("%s-lock", database->path);
    AUTO_FREE char *aside = xprintf("%s.damaged", database->path);
    LOG_WARN("index_set_aside", "path", database->path, "cause", database->damage);
    pthread_rwlock_wrlock(&database->env_lock);
    close_environment(database);
    if (rename(database->path, aside) != 0)
        unlink(database->path);
    unlink(lock);
    database->damage = NULL;
    open_environment(database);
    pthread_rwlock_unlock(&database->env_lock);
}

bool database_inspect(const char *path, const struct schema *schema, database_visit_fn *visit,
                      void *context, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return FAIL_ERRNO(err, "cannot open %s", path);
    const char *problem = is_empty(fd) ? NULL : pages_check_all(fd, schema, visit, context);
    return !problem || FAIL(err, ERR_CORRUPT, "%s", problem);
}

struct copying {
    struct database source;
    int fd, status;
};

static void copy(void *context)
{
    struct copying *copying = context;
    if (!(copying->status = map_file(&copying->source, MDB_RDONLY)))
        copying->status = mdb_env_copyfd(copying->source.env, copying->fd);
}

bool database_copy(const char *path, const char *to, struct error *err)
{
    AUTO_CLOSE int fd = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot create %s", to);
    struct copying copying = {.source.path = (char *)path, .fd = fd};
    int fault = trap_run(copy, &copying);
    close_environment(&copying.source);
    if (copying.status == EAGAIN)
        return FAIL(err, ERR_UNAVAILABLE,
                    "cannot share %s across containers: run this in the server's own", path);
    return (!fault && !copying.status) ||
           FAIL(err, ERR_IO, "cannot copy %s: %s", path,
                fault ? "it is damaged" : mdb_strerror(copying.status));
}
