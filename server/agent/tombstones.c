/* Withdrawals from the local cache. local_cache.h says how they work. */
#include "server/agent/local_cache.h"

#include "common/clock.h"
#include "common/sync.h"
#include "proto/signed/key.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SCOPE "withdrawn"
#define STATE_NAME "epoch"

enum {
    TOMBSTONE_VERSION = 1
};

struct __attribute__((packed)) tombstone {
    uint8_t version, banned;
    uint64_t epoch; /* Little-endian. */
};

void tombstones_load(struct local_cache *cache)
{
    AUTO(buf) text = {0};
    char *rest = NULL;
    if (!store_get_state(cache->store, STATE_NAME, &text))
        return;
    cache->epoch = strtoull(buf_text(&text), &rest, 10);
    cache->floor = strtoull(rest, NULL, 10);
}

/* By the clock, so that no epoch comes twice even if a crash loses this one. */
static uint64_t next_epoch(struct local_cache *cache, bool ends_all)
{
    uint64_t now = (uint64_t)clock_wall_ns(), last = cache->epoch;
    uint64_t epoch = now > last ? now : last + 1;
    if (ends_all)
        cache->floor = epoch;
    AUTO_FREE char *text = xprintf("%" PRIu64 " %" PRIu64, epoch, (uint64_t)cache->floor);
    store_put_state(cache->store, STATE_NAME, bytes_of(text));
    cache->epoch = epoch;
    return epoch;
}

static struct tombstone tombstone_of(struct local_cache *cache, const uint8_t *id)
{
    AUTO(arena) arena = {0};
    struct tombstone tombstone = {0};
    struct bytes value;
    if (store_get(cache->store, (struct entry_key){id, SCOPE}, &arena, &value) &&
        value.size == sizeof tombstone)
        memcpy(&tombstone, value.data, sizeof tombstone);
    return tombstone;
}

void tombstones_add(struct local_cache *cache, char *const *ids, size_t count, bool banned)
{
    HOLD(&cache->withdrawing);
    uint64_t epoch = count ? next_epoch(cache, false) : 0;
    for (size_t i = 0; i < count; i++) {
        struct digest id;
        if (!digest_parse(&id, bytes_of(ids[i]), 0, NULL))
            continue;
        struct tombstone tombstone = {TOMBSTONE_VERSION, banned || tombstones_is_banned(cache, &id),
                                      htole64(epoch)};
        if (!store_put(cache->store, (struct entry_key){id.hash, SCOPE},
                       (struct bytes){(const char *)&tombstone, sizeof tombstone},
                       &(struct digests){0}, NULL, NULL, NULL))
            next_epoch(cache, true);
    }
}

void tombstones_add_all(struct local_cache *cache)
{
    HOLD(&cache->withdrawing);
    next_epoch(cache, true);
}

static uint64_t withdrawn_at(struct local_cache *cache, const Local__Source *source)
{
    if (!*source->writer)
        return le64toh(tombstone_of(cache, source->id.data).epoch);
    struct digest id = writer_id(source->writer);
    return le64toh(tombstone_of(cache, id.hash).epoch);
}

bool tombstones_cover(struct local_cache *cache, const Local__Entry *entry)
{
    for (size_t i = 0; i < entry->n_sources; i++) {
        const Local__Source *source = entry->sources[i];
        if (source->id.len != HASH_SIZE || source->epoch < cache->floor ||
            (source->epoch != cache->epoch && source->epoch < withdrawn_at(cache, source)))
            return true;
    }
    return false;
}

bool tombstones_name(struct local_cache *cache, const Local__Source *source)
{
    return cache->epoch && withdrawn_at(cache, source);
}

bool tombstones_is_banned(struct local_cache *cache, const struct digest *id)
{
    return cache->epoch && tombstone_of(cache, id->hash).banned;
}
