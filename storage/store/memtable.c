#include "storage/store/memtable.h"

#include "common/clock.h"
#include "common/sync.h"

#include <stdlib.h>
#include <string.h>

enum {
    GATHER_MS = 250,
    BATCH_BYTES = 8 << 20,
    BACKLOG_BYTES = 128 << 20,
    RECENT_SHARE = 16, /* The newest sixteenth of the store counts as just used. */
};

static struct change *change_new(enum change_type type, struct bytes key, struct bytes value)
{
    struct change *change = xmalloc(sizeof *change + key.size + value.size);
    char *room = (char *)(change + 1);
    memcpy(room, key.data, key.size);
    if (value.size)
        memcpy(room + key.size, value.data, value.size);
    *change = (struct change){type, {0}, {room, key.size}, {room + key.size, value.size}};
    return change;
}

static size_t change_bytes(const struct change *change)
{
    return change ? sizeof *change + change->key.size + change->value.size : 0;
}

static void release_changes(struct table *changes)
{
    size_t cursor = 0;
    for (struct change *change; (change = table_next(changes, &cursor));)
        free(change);
    table_release(changes);
}

static void add(struct memtable *memtable, struct change *change)
{
    struct change *old = table_get(&memtable->active, change->key);
    table_put(&memtable->active, change->key, change);
    memtable->active_bytes += change_bytes(change) - change_bytes(old);
    free(old);
    if (memtable->active.count == 1 || memtable->active_bytes > BATCH_BYTES)
        pthread_cond_broadcast(&memtable->changed);
}

static uint64_t tick(struct memtable *memtable, struct bytes key, uint64_t size)
{
    return memtable->clock += index_cost(key, size);
}

void memtable_start(struct memtable *memtable, struct database *index)
{
    struct index_totals totals = index_totals(index);
    *memtable = (struct memtable){.index = index, .clock = totals.clock, .stored = totals.size};
}

void memtable_release(struct memtable *memtable)
{
    release_changes(&memtable->active);
}

bool memtable_find(struct memtable *memtable, struct bytes key, struct item *item,
                   struct buf *value)
{
    {
        HOLD(&memtable->lock);
        const struct change *change = table_get(&memtable->active, key);
        if (!change || change->type == CHANGE_TOUCH)
            change = table_get(&memtable->committing, key);
        if (change && change->type != CHANGE_TOUCH && !database_damaged(memtable->index)) {
            *item = change->item;
            if (value)
                buf_add(value, change->value.data, change->value.size);
            return change->type == CHANGE_PUT;
        }
    }
    bool found = index_find(memtable->index, key, item, value);
    if (!found && database_damaged(memtable->index))
        memtable_wake(memtable);
    return found;
}

bool memtable_has_room(struct memtable *memtable, struct error *err)
{
    HOLD(&memtable->lock);
    return !memtable->failure.code || memtable->active_bytes <= BATCH_BYTES ||
           FAIL(err, ERR_IO, "%s", memtable->failure.message);
}

void memtable_put(struct memtable *memtable, struct bytes key, uint64_t size, struct bytes value)
{
    struct change *change = change_new(CHANGE_PUT, key, value);
    HOLD(&memtable->lock);
    /* Blobs take little memory, and the committing thread itself puts them. */
    while (value.size && memtable->active_bytes > BACKLOG_BYTES && !memtable->failure.code)
        pthread_cond_wait(&memtable->changed, &memtable->lock);
    change->item = (struct item){tick(memtable, key, size), size};
    add(memtable, change);
}

void memtable_touch(struct memtable *memtable, struct bytes key, struct item found)
{
    HOLD(&memtable->lock);
    if (found.used > memtable->mark &&
        memtable->clock - found.used <= memtable->stored / RECENT_SHARE)
        return;
    struct change *change = table_get(&memtable->active, key);
    if (!change)
        add(memtable, change = change_new(CHANGE_TOUCH, key, (struct bytes){0}));
    change->item.used = tick(memtable, key, found.size);
}

void memtable_remove(struct memtable *memtable, struct bytes key)
{
    HOLD(&memtable->lock);
    add(memtable, change_new(CHANGE_REMOVE, key, (struct bytes){0}));
}

uint64_t memtable_mark(struct memtable *memtable, uint64_t at)
{
    HOLD(&memtable->lock);
    /* The index knows only the times of the items that it still had. */
    if (memtable->clock < at)
        memtable->clock = at;
    return memtable->mark = at ? at : memtable->clock;
}

bool memtable_evict(struct memtable *memtable, struct bytes key)
{
    HOLD(&memtable->lock);
    if (table_get(&memtable->active, key))
        return false;
    add(memtable, change_new(CHANGE_REMOVE, key, (struct bytes){0}));
    return true;
}

void memtable_await(struct memtable *memtable)
{
    HOLD(&memtable->lock);
    while (!memtable->active.count && !memtable->urgent)
        pthread_cond_wait(&memtable->changed, &memtable->lock);
    int64_t deadline = clock_steady_ms() + GATHER_MS;
    while (!memtable->urgent && (memtable->active_bytes <= BATCH_BYTES || memtable->failure.code) &&
           sync_wait_until(&memtable->changed, &memtable->lock, deadline)) {
    }
    memtable->urgent = false;
}

void memtable_wake(struct memtable *memtable)
{
    HOLD(&memtable->lock);
    memtable->urgent = true;
    pthread_cond_broadcast(&memtable->changed);
}

/* A removal that was dropped would bring its entry back. */
static void take_back(struct memtable *memtable, struct table *batch)
{
    size_t cursor = 0;
    for (struct change *change; (change = table_next(batch, &cursor));) {
        const struct change *newer = table_get(&memtable->active, change->key);
        if (!newer || newer->type == CHANGE_TOUCH)
            add(memtable, change);
        else
            free(change);
    }
    table_release(batch);
}

bool memtable_commit(struct memtable *memtable, struct error *err)
{
    pthread_mutex_lock(&memtable->lock);
    struct table batch = memtable->committing = memtable->active;
    memtable->active = (struct table){0};
    memtable->active_bytes = 0;
    pthread_cond_broadcast(&memtable->changed);
    pthread_mutex_unlock(&memtable->lock);

    struct error failure = {0};
    bool written = !batch.count || index_apply(memtable->index, &batch, &failure);
    uint64_t stored = index_totals(memtable->index).size;

    pthread_mutex_lock(&memtable->lock);
    memtable->committing = (struct table){0};
    memtable->stored = stored;
    memtable->failure = failure;
    if (!written) {
        take_back(memtable, &batch);
        pthread_cond_broadcast(&memtable->changed);
    }
    pthread_mutex_unlock(&memtable->lock);
    release_changes(&batch);
    return written || FAIL(err, failure.code, "%s", failure.message);
}

void memtable_reset(struct memtable *memtable)
{
    HOLD(&memtable->lock);
    release_changes(&memtable->active);
    memtable->active_bytes = memtable->stored = 0;
    database_reset(memtable->index);
    pthread_cond_broadcast(&memtable->changed);
}
