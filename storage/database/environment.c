/* Opening, replacing and copying the file. */
#include "storage/database/private.h"

#include "common/log.h"
#include "storage/database/guard.h"
#include "storage/database/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_READERS = 4096,
    LOCK_FILE_SIZE = MAX_READERS * 64 + 4096,
};

static void on_assertion(MDB_env *env, const char *message)
{
    (void)env;
    (void)message;
    guard_escape();
}

static void close_handle(void *env)
{
    mdb_env_close(env);
}

static void close_environment(struct database *database)
{
    if (database->env)
        guard_run(close_handle, database->env);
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

static bool starts_well(struct database *database)
{
    AUTO_CLOSE int fd = open(database->path, O_RDONLY | O_CLOEXEC);
    const char *problem = is_empty(fd) ? NULL : pages_check_start(fd);
    if (problem)
        database_condemn(database, problem);
    return !problem;
}

/* A later format repeats its version byte, which one flipped bit does not. */
static void open_tables(struct transaction *txn, void *context)
{
    struct database *database = txn->database;
    unsigned flags = *(const bool *)context ? MDB_CREATE : 0;
    MDB_val name = {sizeof FORMAT_KEY - 1, FORMAT_KEY}, format = {1, &(char){DATABASE_FORMAT}};
    MDB_dbi *handles = database->handles;
    if ((txn->status = mdb_dbi_open(txn->handle, database->tables[0].name, flags, handles)) ||
        (txn->status = flags ? mdb_put(txn->handle, *handles, &name, &format, 0)
                             : mdb_get(txn->handle, *handles, &name, &format)))
        return;
    const uint8_t *version = format.mv_data;
    if (format.mv_size == 2 && version[0] == version[1] && version[0] > DATABASE_FORMAT)
        txn->status = ENOTSUP;
    else if (format.mv_size != 1 || version[0] != DATABASE_FORMAT)
        txn_condemn(txn, "its version is damaged");
    for (size_t i = 1; i < database->table_count && !txn->status; i++)
        txn->status = mdb_dbi_open(txn->handle, database->tables[i].name, flags, &handles[i]);
}

int environment_open(struct database *database)
{
    if (!starts_well(database))
        return MDB_CORRUPTED;
    int status = reserve_lock_file(database);
    MDB_envinfo info;
    if (!status && !(status = map_file(database, 0)) &&
        !(status = mdb_env_info(database->env, &info))) {
        bool is_new = !info.me_last_txnid;
        status = database_transact(database, is_new ? 0 : MDB_RDONLY, open_tables, &is_new);
    }
    database_judge(database, status, 0);
    if (status)
        close_environment(database);
    return status;
}

struct database *database_open(const char *path, const struct table_spec *tables, size_t count,
                               struct error *err)
{
    struct database *database = xmalloc(sizeof *database);
    *database = (struct database){.path = xstrdup(path),
                                  .aside = xprintf("%s.damaged", path),
                                  .tables = tables,
                                  .table_count = count,
                                  .swap_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    int status = environment_open(database);
    if (!status || database->damage)
        return database;
    if (status == ENOTSUP)
        error_set(err, ERR_UNSUPPORTED, "%s was written by a later Cubby", path);
    else
        error_set(err, ERR_IO, "cannot open %s: %s", path, database_strerror(database, status));
    database_close(database);
    return NULL;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    close_environment(database);
    free(database->path);
    free(database->aside);
    free(database);
}

/* Once the folder has been deleted, the path may name the file of another process. */
static bool owns_path(const struct database *database)
{
    int fd;
    struct stat own, named;
    return !database->env || mdb_env_get_fd(database->env, &fd) != 0 || fstat(fd, &own) != 0 ||
           stat(database->path, &named) != 0 || own.st_ino == named.st_ino;
}

void database_renew(struct database *database)
{
    if (!owns_path(database))
        return;
    AUTO_FREE char *lock = xprintf("%s-lock", database->path);
    LOG_WARN("index_set_aside", "path", database->path, "cause", database->damage);
    pthread_rwlock_wrlock(&database->swap_lock);
    close_environment(database);
    if (rename(database->path, database->aside) != 0)
        unlink(database->path);
    unlink(lock);
    database->damage = NULL;
    environment_open(database);
    pthread_rwlock_unlock(&database->swap_lock);
}

bool database_inspect(const char *path, const struct table_spec *tables, size_t count,
                      database_visit_fn *visit, void *context, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno != ENOENT)
        return FAIL_ERRNO(err, "cannot open %s", path);
    const char *problem = is_empty(fd) ? NULL : pages_check(fd, tables, count, visit, context);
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
    int fault = guard_run(copy, &copying);
    close_environment(&copying.source);
    if (copying.status == EAGAIN)
        return FAIL(err, ERR_UNAVAILABLE,
                    "cannot share %s across containers: run this in the server's own", path);
    return (!fault && !copying.status) ||
           FAIL(err, ERR_IO, "cannot copy %s: %s", path,
                fault ? "it is damaged" : mdb_strerror(copying.status));
}
