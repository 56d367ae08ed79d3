#include "server/reapi/hot_blobs.h"

#include "common/sync.h"

#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_SHARE = 16 /* No blob takes more than this fraction of the limit. */
};

struct hot_copy {
    TAILQ_ENTRY(hot_copy) place;
    struct digest digest;
    unsigned readers;
    bool filled;
    char data[];
};

static uint64_t cost_of(const struct digest *digest)
{
    return sizeof(struct hot_copy) + sizeof(struct table_slot) + digest->size;
}

static void drop(struct hot_blobs *set, struct hot_copy *copy)
{
    table_remove(&set->by_digest, digest_key(&copy->digest));
    set->size -= cost_of(&copy->digest);
    free(copy);
}

static bool make_room(struct hot_blobs *set, uint64_t wanted)
{
    for (struct hot_copy *oldest = TAILQ_FIRST(&set->idle), *next;
         oldest && set->size + wanted > set->limit; oldest = next) {
        next = TAILQ_NEXT(oldest, place);
        TAILQ_REMOVE(&set->idle, oldest, place);
        drop(set, oldest);
    }
    return set->size + wanted <= set->limit;
}

static bool was_read_before(struct hot_blobs *set, const struct digest *digest)
{
    uint64_t mark = 0;
    memcpy(&mark, digest->hash, sizeof mark);
    uint64_t *slot = &set->read_once[mark % HOT_BLOBS_REMEMBERED], before = *slot;
    *slot = mark;
    return before == mark;
}

/* Sets `empty` if the copy is new. Until the caller has filled it, nobody else gets it. */
static struct hot_copy *claim(struct hot_blobs *set, const struct digest *digest, bool *empty)
{
    HOLD(&set->lock);
    struct hot_copy *copy = table_get(&set->by_digest, digest_key(digest));
    if (copy && !copy->filled)
        return NULL;
    if (copy && !copy->readers++)
        TAILQ_REMOVE(&set->idle, copy, place);
    if (copy || !was_read_before(set, digest) || !make_room(set, cost_of(digest)))
        return copy;
    copy = xmalloc(sizeof *copy + digest->size);
    *copy = (struct hot_copy){.digest = *digest, .readers = 1};
    table_put(&set->by_digest, digest_key(&copy->digest), copy);
    set->size += cost_of(digest);
    *empty = true;
    return copy;
}

static bool fill(struct hot_blobs *set, struct hot_copy *copy, struct store *store)
{
    AUTO(store_reader) reader = {0};
    size_t got = 0;
    bool whole = store_reader_start(&reader, store, &copy->digest, ENCODING_PLAIN, NULL) &&
                 store_reader_read(&reader, copy->data, copy->digest.size, &got, NULL);
    HOLD(&set->lock);
    copy->filled = whole;
    if (!whole)
        drop(set, copy);
    return whole;
}

void hot_blobs_start(struct hot_blobs *set, uint64_t limit)
{
    set->limit = limit;
    TAILQ_INIT(&set->idle);
}

void hot_blobs_release(struct hot_blobs *set)
{
    set->limit = 0;
    make_room(set, 0);
    table_release(&set->by_digest);
}

bool hot_blob_take(struct hot_blob *blob, struct hot_blobs *set, struct store *store,
                   const struct digest *digest)
{
    if (!digest->size || digest->size > set->limit / LARGEST_SHARE || !store_has(store, digest))
        return false;
    bool empty = false;
    struct hot_copy *copy = claim(set, digest, &empty);
    if (!copy || (empty && !fill(set, copy, store)))
        return false;
    *blob = (struct hot_blob){set, copy, {copy->data, digest->size}};
    return true;
}

void hot_blob_release(struct hot_blob *blob)
{
    if (!blob->copy)
        return;
    HOLD(&blob->set->lock);
    if (!--blob->copy->readers)
        TAILQ_INSERT_TAIL(&blob->set->idle, blob->copy, place);
    blob->copy = NULL;
}
