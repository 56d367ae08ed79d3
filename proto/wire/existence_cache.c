#include "proto/wire/existence_cache.h"

#include "common/clock.h"
#include "common/sync.h"

#include <string.h>

enum {
    WAYS = 4,
    SETS = 1 << 13,
    /* Asking also keeps a blob from being evicted, so it must not be put off for long. */
    TRUSTED_MS = 20 * 60 * 1000,
};

struct existence_slot {
    uint64_t name;
    int64_t until_ms;
};

/* The blob's slot, or else the one of its set that expires first. Needs the lock. */
static struct existence_slot *slot_for(struct existence_cache *cache, const struct digest *blob,
                                       uint64_t *name)
{
    uint64_t words[2];
    memcpy(words, blob->hash, sizeof words);
    *name = words[0];
    if (!cache->slots)
        cache->slots = xcalloc((size_t)SETS * WAYS, sizeof *cache->slots);
    struct existence_slot *set = cache->slots + words[1] % SETS * WAYS, *oldest = set;
    for (struct existence_slot *slot = set; slot < set + WAYS; slot++) {
        if (slot->name == *name)
            return slot;
        oldest = slot->until_ms < oldest->until_ms ? slot : oldest;
    }
    return oldest;
}

void existence_cache_add(struct existence_cache *cache, const struct digest *blob)
{
    HOLD(&cache->lock);
    uint64_t name = 0;
    struct existence_slot *slot = slot_for(cache, blob, &name);
    *slot = (struct existence_slot){name, clock_steady_ms() + TRUSTED_MS};
}

bool existence_cache_has(struct existence_cache *cache, const struct digest *blob)
{
    HOLD(&cache->lock);
    uint64_t name = 0;
    const struct existence_slot *slot = slot_for(cache, blob, &name);
    return slot->name == name && clock_steady_ms() < slot->until_ms;
}

void existence_cache_clear(struct existence_cache *cache)
{
    HOLD(&cache->lock);
    free_at(&cache->slots);
}
