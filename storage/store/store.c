/* Opening and closing a store. */
#include "storage/store/private.h"

#include "common/path.h"
#include "common/sync.h"
#include "storage/store/disk.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    QUICK_CHECK_SIZE = 32 << 20 /* A larger index is checked while the store serves. */
};

static const char *path_in(struct store *store, const char *name)
{
    return path_join(&store->arena, store->dir, name);
}

static bool open_folders(struct store *store, struct error *err)
{
    const char *blobs = path_in(store, "blobs"), *drafts = path_in(store, "drafts");
    if (!dir_make(store->dir, 0700, err) || !disk_check_local(store->dir, err))
        return false;
    tree_remove(drafts);
    if (!dir_make(blobs, 0700, err) || !dir_make(drafts, 0700, err))
        return false;
    store->blobs_fd = open(blobs, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return store->blobs_fd >= 0 || FAIL_ERRNO(err, "cannot open %s", blobs);
}

static bool open_index(struct store *store, struct error *err)
{
    const char *path = path_in(store, "index"), *mark = path_in(store, OPEN_MARK);
    struct stat file = {0};
    store->strays = stat(path, &file) != 0 || !file.st_size || file_exists(mark);
    if (!(store->index = database_open(path, &INDEX_SCHEMA, err)))
        return false;
    journal_start(&store->journal, store->index);
    if (file.st_size <= QUICK_CHECK_SIZE)
        database_check(store->index);
    upkeep_mend(store);
    return file_write(mark, bytes_of(""), 0600, err);
}

struct store *store_open(const char *dir, uint64_t max_size, struct error *err)
{
    struct store *store = xcalloc(1, sizeof *store);
    store->dir = arena_strdup(&store->arena, dir);
    store->blobs_fd = -1;
    store->max_size = max_size;
    store->upkeep_started = open_folders(store, err) && open_index(store, err) &&
                            thread_start(&store->upkeep, upkeep_run, store, err);
    if (store->upkeep_started)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->upkeep_started) {
        store->closing = true;
        journal_wake(&store->journal);
        pthread_join(store->upkeep, NULL);
        store_sync(store);
        /* By descriptor: the path may belong to another store by now. */
        if (!store->strays && !store->failing)
            unlinkat(store->blobs_fd, "../" OPEN_MARK, 0);
    }
    journal_release(&store->journal);
    database_close(store->index);
    close_at(&store->blobs_fd);
    arena_release(&store->arena);
    free(store);
}

void store_set_limit(struct store *store, uint64_t max_size)
{
    if (atomic_exchange(&store->max_size, max_size) != max_size)
        journal_wake(&store->journal);
}

void store_sync(struct store *store)
{
    HOLD(&store->commit_lock);
    upkeep_commit(store);
    /* Going a little below the limit keeps eviction from running at every commit. */
    uint64_t limit = store->max_size;
    if (limit && index_totals(store->index).size > limit)
        upkeep_evict(store, limit - limit / 20);
}

void store_clear(struct store *store)
{
    HOLD(&store->commit_lock);
    upkeep_commit(store);
    upkeep_evict(store, 0);
}

struct store_usage store_usage(struct store *store)
{
    struct index_totals totals = index_totals(store->index);
    return (struct store_usage){totals.size,    store->max_size, totals.entries, totals.blobs,
                                store->evicted, store->damaged,  store->renewed};
}

bool store_get_state(struct store *store, const char *name, struct buf *value)
{
    AUTO_FREE char *key = xprintf("%c%s", KEY_STATE, name);
    struct item item;
    return journal_find(&store->journal, bytes_of(key), &item, value);
}

void store_put_state(struct store *store, const char *name, struct bytes value)
{
    AUTO_FREE char *key = xprintf("%c%s", KEY_STATE, name);
    journal_put(&store->journal, bytes_of(key), value.size, value);
}
