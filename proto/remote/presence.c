/* What the service was lately seen to have, in a table of a fixed size. */
#include "proto/remote/private.h"

#include "common/clock.h"
#include "common/sync.h"

enum {
    WAYS = 4,
    SETS = 1 << 13,
    /* Asking also keeps a blob from being evicted, so it must not be put off for long. */
    TRUSTED_MS = 20 * 60 * 1000,
};

struct sighting {
    uint64_t name;
    int64_t until_ms;
};

/* The blob's slot, or else the one of its set that expires first. Needs the lock. */
static struct sighting *slot_for(struct remote *remote, const struct digest *blob, uint64_t *name)
{
    uint64_t words[2];
    memcpy(words, blob->hash, sizeof words);
    *name = words[0];
    if (!remote->sightings)
        remote->sightings = xcalloc((size_t)SETS * WAYS, sizeof *remote->sightings);
    struct sighting *set = remote->sightings + words[1] % SETS * WAYS, *oldest = set;
    for (struct sighting *slot = set; slot < set + WAYS; slot++) {
        if (slot->name == *name)
            return slot;
        oldest = slot->until_ms < oldest->until_ms ? slot : oldest;
    }
    return oldest;
}

void remote_mark_present(struct remote *remote, const struct digest *blob)
{
    HOLD(&remote->lock);
    uint64_t name = 0;
    struct sighting *slot = slot_for(remote, blob, &name);
    *slot = (struct sighting){name, clock_steady_ms() + TRUSTED_MS};
}

bool remote_seems_present(struct remote *remote, const struct digest *blob)
{
    HOLD(&remote->lock);
    uint64_t name = 0;
    const struct sighting *slot = slot_for(remote, blob, &name);
    return slot->name == name && clock_steady_ms() < slot->until_ms;
}

void remote_forget_present(struct remote *remote)
{
    HOLD(&remote->lock);
    free_at(&remote->sightings);
}

bool remote_guess_missing(struct remote *remote, const struct rpc_wait *wait,
                          const struct digests *blobs, struct arena *arena, struct digests *missing,
                          struct error *err)
{
    struct digests unknown = {0};
    EACH (blob, blobs)
        if (!remote_seems_present(remote, blob))
            PUSH(arena, &unknown, *blob);
    if (!remote_find_missing(remote, wait, &unknown, arena, missing, err))
        return false;
    EACH (blob, &unknown)
        if (!digests_have(missing, blob))
            remote_mark_present(remote, blob);
    return true;
}
