/* The work that a store does behind its callers' backs. */
#include "storage/store/private.h"

#include "common/log.h"
#include "common/sync.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EVICTION_BATCH = 2048
};

void upkeep_mend(struct store *store)
{
    if (!database_damaged(store->index))
        return;
    journal_renew(&store->journal);
    store->renewed++;
    store->strays = true;
    journal_wake(&store->journal);
}

void upkeep_commit(struct store *store)
{
    struct error err = {0};
    bool failed = !journal_commit(&store->journal, &err);
    if (failed && !store->failing && err.code != ERR_CORRUPT)
        LOG_ERROR("index_not_written", "dir", store->dir, "cause", err.message);
    store->failing = failed;
    upkeep_mend(store);
}

static bool evict(struct store *store, struct bytes key)
{
    HOLD(&store->files_lock);
    if (!journal_evict(&store->journal, key))
        return false;
    struct digest digest;
    if (blob_key_read(key, &digest)) {
        AUTO_FREE char *name = blob_name(&digest);
        unlinkat(store->blobs_fd, name, 0);
    }
    store->evicted++;
    return true;
}

void upkeep_evict(struct store *store, uint64_t target)
{
    for (uint64_t size = index_totals(store->index).size; size > target;) {
        AUTO(arena) arena = {0};
        struct aged_items oldest = index_oldest(store->index, &arena, EVICTION_BATCH);
        uint64_t freed = 0;
        EACH (aged, &oldest)
            if (freed < size - target && evict(store, aged->key))
                freed += index_cost(aged->key, aged->item.size);
        upkeep_commit(store);
        uint64_t after = index_totals(store->index).size;
        if (!freed || after == size)
            return;
        size = after;
    }
}

static void adopt(struct store *store, const char *base_name)
{
    struct digest digest;
    if (!blob_name_read(base_name, &digest))
        return;
    struct blob_key key = blob_key_of(&digest);
    AUTO_FREE char *name = blob_name(&digest);
    struct item item;
    struct stat status;
    HOLD(&store->files_lock);
    if (!journal_find(&store->journal, blob_key_bytes(&key), &item, NULL) &&
        fstatat(store->blobs_fd, name, &status, 0) == 0)
        journal_put(&store->journal, blob_key_bytes(&key), (uint64_t)status.st_size,
                    (struct bytes){0});
}

/* Brings files whose records were lost back under the size limit. Reading one still checks it. */
static void adopt_strays(struct store *store)
{
    store->strays = false;
    for (unsigned folder = 0; folder < BLOB_FOLDERS; folder++) {
        if (store->closing) {
            store->strays = true;
            return;
        }
        AUTO(arena) arena = {0};
        struct strings names;
        if (!dir_list(&arena, arena_printf(&arena, "%s/blobs/%02x", store->dir, folder), &names,
                      NULL))
            continue;
        EACH (name, &names)
            adopt(store, *name);
        if (folder % 16 == 15)
            store_sync(store);
    }
}

static void check_index(struct store *store)
{
    HOLD(&store->commit_lock);
    if (!database_check(store->index))
        upkeep_mend(store);
}

void *upkeep_run(void *context)
{
    struct store *store = context;
    check_index(store);
    while (!store->closing) {
        if (store->strays)
            adopt_strays(store);
        store_sync(store);
        journal_await(&store->journal);
    }
    return NULL;
}
