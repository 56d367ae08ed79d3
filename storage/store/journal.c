#include "storage/store/journal.h"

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

static void add(struct journal *journal, struct change *change)
{
    struct change *old = table_get(&journal->open, change->key);
    table_put(&journal->open, change->key, change);
    journal->open_bytes += change_bytes(change) - change_bytes(old);
    free(old);
    if (journal->open.count == 1 || journal->open_bytes > BATCH_BYTES)
        pthread_cond_broadcast(&journal->changed);
}

static uint64_t tick(struct journal *journal, struct bytes key, uint64_t size)
{
    return journal->clock += index_cost(key, size);
}

void journal_start(struct journal *journal, struct database *index)
{
    struct index_totals totals = index_totals(index);
    *journal = (struct journal){.index = index, .clock = totals.clock, .stored = totals.size};
}

void journal_release(struct journal *journal)
{
    release_changes(&journal->open);
}

bool journal_find(struct journal *journal, struct bytes key, struct item *item, struct buf *value)
{
    {
        HOLD(&journal->lock);
        const struct change *change = table_get(&journal->open, key);
        if (!change || change->type == CHANGE_TOUCH)
            change = table_get(&journal->closing, key);
        if (change && change->type != CHANGE_TOUCH && !database_damaged(journal->index)) {
            *item = change->item;
            if (value)
                buf_add(value, change->value.data, change->value.size);
            return change->type == CHANGE_PUT;
        }
    }
    bool found = index_find(journal->index, key, item, value);
    if (!found && database_damaged(journal->index))
        journal_wake(journal);
    return found;
}

bool journal_has_room(struct journal *journal, struct error *err)
{
    HOLD(&journal->lock);
    return !journal->failure.code || journal->open_bytes <= BATCH_BYTES ||
           FAIL(err, ERR_IO, "%s", journal->failure.message);
}

void journal_put(struct journal *journal, struct bytes key, uint64_t size, struct bytes value)
{
    struct change *change = change_new(CHANGE_PUT, key, value);
    HOLD(&journal->lock);
    /* Blobs take little memory, and the committing thread itself puts them. */
    while (value.size && journal->open_bytes > BACKLOG_BYTES && !journal->failure.code)
        pthread_cond_wait(&journal->changed, &journal->lock);
    change->item = (struct item){tick(journal, key, size), size};
    add(journal, change);
}

void journal_touch(struct journal *journal, struct bytes key, struct item found)
{
    HOLD(&journal->lock);
    if (journal->clock - found.used <= journal->stored / RECENT_SHARE)
        return;
    struct change *change = table_get(&journal->open, key);
    if (!change)
        add(journal, change = change_new(CHANGE_TOUCH, key, (struct bytes){0}));
    change->item.used = tick(journal, key, found.size);
}

void journal_remove(struct journal *journal, struct bytes key)
{
    HOLD(&journal->lock);
    add(journal, change_new(CHANGE_REMOVE, key, (struct bytes){0}));
}

bool journal_evict(struct journal *journal, struct bytes key)
{
    HOLD(&journal->lock);
    if (table_get(&journal->open, key))
        return false;
    add(journal, change_new(CHANGE_REMOVE, key, (struct bytes){0}));
    return true;
}

void journal_await(struct journal *journal)
{
    HOLD(&journal->lock);
    while (!journal->open.count && !journal->urgent)
        pthread_cond_wait(&journal->changed, &journal->lock);
    int64_t deadline = clock_steady_ms() + GATHER_MS;
    while (!journal->urgent && (journal->open_bytes <= BATCH_BYTES || journal->failure.code) &&
           sync_wait_until(&journal->changed, &journal->lock, deadline)) {
    }
    journal->urgent = false;
}

void journal_wake(struct journal *journal)
{
    HOLD(&journal->lock);
    journal->urgent = true;
    pthread_cond_broadcast(&journal->changed);
}

/* A removal that was dropped would bring its entry back. */
static void take_back(struct journal *journal, struct table *batch)
{
    size_t cursor = 0;
    for (struct change *change; (change = table_next(batch, &cursor));) {
        const struct change *newer = table_get(&journal->open, change->key);
        if (!newer || newer->type == CHANGE_TOUCH)
            add(journal, change);
        else
            free(change);
    }
    table_release(batch);
}

bool journal_commit(struct journal *journal, struct error *err)
{
    pthread_mutex_lock(&journal->lock);
    struct table batch = journal->closing = journal->open;
    journal->open = (struct table){0};
    journal->open_bytes = 0;
    pthread_cond_broadcast(&journal->changed);
    pthread_mutex_unlock(&journal->lock);

    struct error failure = {0};
    bool written = !batch.count || index_apply(journal->index, &batch, &failure);
    uint64_t stored = index_totals(journal->index).size;

    pthread_mutex_lock(&journal->lock);
    journal->closing = (struct table){0};
    journal->stored = stored;
    journal->failure = failure;
    if (!written) {
        take_back(journal, &batch);
        pthread_cond_broadcast(&journal->changed);
    }
    pthread_mutex_unlock(&journal->lock);
    release_changes(&batch);
    return written || FAIL(err, failure.code, "%s", failure.message);
}

void journal_renew(struct journal *journal)
{
    HOLD(&journal->lock);
    release_changes(&journal->open);
    journal->open = (struct table){0};
    journal->open_bytes = journal->stored = 0;
    database_reset(journal->index);
    pthread_cond_broadcast(&journal->changed);
}
