/* Opening and closing a store, and its background thread. */
#include "storage/store/internal.h"

#include "common/log.h"
#include "common/path.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    QUICK_CHECK_SIZE = 32 << 20, /* A larger index is checked while the store serves. */
    EVICTION_BATCH = 2048,
};

/* The functions up to store_sync() need `commit_lock`. */

static void reset_if_damaged(struct store *store)
{
    if (!database_damaged(store->index))
        return;
    memtable_reset(&store->memtable);
    store->resets++;
    store->has_orphans = true;
    memtable_wake(&store->memtable);
}

static void commit(struct store *store)
{
    struct error err = {0};
    bool failed = !memtable_commit(&store->memtable, &err);
    if (failed && !store->failing && err.code != ERR_CORRUPT)
        LOG_ERROR("index_not_written", "dir", store->dir, "cause", err.message);
    store->failing = failed;
    reset_if_damaged(store);
}

static bool evict_item(struct store *store, struct bytes key)
{
    HOLD(&store->files_lock);
    if (!memtable_evict(&store->memtable, key))
        return false;
    struct digest digest;
    if (blob_key_read(key, &digest)) {
        AUTO_FREE char *name = blob_name(&digest);
        unlinkat(store->blobs_fd, name, 0);
    }
    store->evicted++;
    return true;
}

static void evict_down_to(struct store *store, uint64_t target)
{
    for (uint64_t size = index_totals(store->index).size; size > target;) {
        AUTO(arena) arena = {0};
        struct aged_items oldest = index_oldest(store->index, &arena, EVICTION_BATCH);
        uint64_t freed = 0;
        EACH (aged, &oldest)
            if (freed < size - target && evict_item(store, aged->key))
                freed += index_cost(aged->key, aged->item.size);
        commit(store);
        uint64_t after = index_totals(store->index).size;
        if (!freed || after == size)
            return;
        size = after;
    }
}

void store_sync(struct store *store)
{
    HOLD(&store->commit_lock);
    commit(store);
    /* Going a little below the limit keeps eviction from running at every commit. */
    uint64_t limit = store->max_size;
    if (limit && index_totals(store->index).size > limit)
        evict_down_to(store, limit - limit / 20);
}

void store_clear(struct store *store)
{
    HOLD(&store->commit_lock);
    commit(store);
    evict_down_to(store, 0);
}

/* Brings files whose records were lost back under the size limit. Reading one still checks it. */
static void adopt_orphans(struct store *store)
{
    store->has_orphans = false;
    for (unsigned folder = 0; folder < BLOB_FOLDERS; folder++) {
        if (store->closing) {
            store->has_orphans = true;
            return;
        }
        AUTO(arena) arena = {0};
        struct strings names;
        if (!dir_list(&arena, arena_printf(&arena, "%s/blobs/%02x", store->dir, folder), &names,
                      NULL))
            continue;
        struct digest digest;
        EACH (name, &names)
            if (blob_name_read(*name, &digest))
                blob_adopt(store, &digest);
        if (folder % 16 == 15)
            store_sync(store);
    }
}

static void check_index(struct store *store)
{
    HOLD(&store->commit_lock);
    if (!database_check(store->index))
        reset_if_damaged(store);
}

static void run_background(void *context)
{
    struct store *store = context;
    check_index(store);
    while (!store->closing) {
        if (store->has_orphans)
            adopt_orphans(store);
        store_sync(store);
        memtable_await(&store->memtable);
    }
}

/* LMDB's locks and maps do not hold on these. FUSE and 9p are as often local as not. */
static const struct {
    uint32_t magic;
    const char *name;
} NETWORKED[] = {
    {0x6969, "NFS"},        {0x517b, "SMB"},      {0xff534d42, "CIFS"},   {0xfe534d42, "SMB"},
    {0x5346414f, "AFS"},    {0x6b414653, "AFS"},  {0x00c36400, "CephFS"}, {0x73757245, "Coda"},
    {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
};

static bool check_disk(const char *dir, struct error *err)
{
    struct statfs disk;
    if (statfs(dir, &disk) != 0)
        return true;
    for (size_t i = 0; i < COUNT(NETWORKED); i++)
        if ((uint32_t)disk.f_type == NETWORKED[i].magic)
            return FAIL(err, ERR_UNSUPPORTED,
                        "a store is not safe on a network file system (%s): set CUBBY_DIR, or a "
                        "server's --dir, to a local disk in place of %s",
                        NETWORKED[i].name, dir);
    return true;
}

static const char *path_in(struct store *store, const char *name)
{
    return path_join(&store->arena, store->dir, name);
}

static bool open_folders(struct store *store, struct error *err)
{
    const char *blobs = path_in(store, "blobs"), *drafts = path_in(store, "drafts");
    if (!dir_make(store->dir, 0700, err) || !check_disk(store->dir, err))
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
    store->has_orphans = stat(path, &file) != 0 || !file.st_size || file_exists(mark);
    if (!(store->index = database_open(path, &INDEX_SCHEMA, err)))
        return false;
    memtable_start(&store->memtable, store->index);
    if (file.st_size <= QUICK_CHECK_SIZE)
        database_check(store->index);
    reset_if_damaged(store);
    AUTO(buf) uses_since = {0};
    if (store_get_state(store, USES_STATE, &uses_since))
        memtable_mark(&store->memtable, strtoull(buf_text(&uses_since), NULL, 10));
    return file_write(mark, bytes_of(""), 0600, err);
}

static void release(struct store *store)
{
    memtable_release(&store->memtable);
    database_close(store->index);
    close_at(&store->blobs_fd);
    arena_release(&store->arena);
    free(store);
}

struct store *store_open(const char *dir, uint64_t max_size, struct error *err)
{
    struct store *store = xcalloc(1, sizeof *store);
    store->dir = arena_strdup(&store->arena, dir);
    store->blobs_fd = -1;
    store->max_size = max_size;
    if (open_folders(store, err) && open_index(store, err) &&
        thread_group_start(&store->background, run_background, store, err))
        return store;
    release(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store->closing = true;
    memtable_wake(&store->memtable);
    thread_group_join(&store->background);
    store_sync(store);
    /* By descriptor: the path may belong to another store by now. */
    if (!store->has_orphans && !store->failing)
        unlinkat(store->blobs_fd, "../" OPEN_MARK, 0);
    release(store);
}

void store_set_limit(struct store *store, uint64_t max_size)
{
    if (atomic_exchange(&store->max_size, max_size) != max_size)
        memtable_wake(&store->memtable);
}

struct store_usage store_usage(struct store *store)
{
    struct index_totals totals = index_totals(store->index);
    return (struct store_usage){totals.size,    store->max_size, totals.entries, totals.blobs,
                                store->evicted, store->damaged,  store->resets};
}

uint64_t store_room_for(uint64_t size, bool is_blob)
{
    return index_cost(BYTES_IN((char){is_blob ? KEY_BLOB : KEY_ENTRY}), size);
}

bool store_get_state(struct store *store, const char *name, struct buf *value)
{
    AUTO_FREE char *key = xprintf("%c%s", KEY_STATE, name);
    struct item item;
    return memtable_find(&store->memtable, bytes_of(key), &item, value);
}

void store_put_state(struct store *store, const char *name, struct bytes value)
{
    AUTO_FREE char *key = xprintf("%c%s", KEY_STATE, name);
    memtable_put(&store->memtable, bytes_of(key), value.size, value);
}
