#include "server/agent/withdrawals.h"

#include "common/clock.h"
#include "common/sync.h"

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
    uint8_t version, distrusted;
    uint64_t epoch; /* Little-endian. */
};

void withdrawals_load(struct withdrawals *withdrawals, struct store *store)
{
    AUTO(buf) text = {0};
    char *rest = NULL;
    withdrawals->store = store;
    if (!store_get_state(store, STATE_NAME, &text))
        return;
    withdrawals->epoch = strtoull(buf_text(&text), &rest, 10);
    withdrawals->floor = strtoull(rest, NULL, 10);
}

/* By the clock, so that no epoch comes twice even if a crash loses this one. */
static uint64_t next_epoch(struct withdrawals *withdrawals, bool ends_all)
{
    uint64_t now = (uint64_t)clock_wall_ns(), last = withdrawals->epoch;
    uint64_t epoch = now > last ? now : last + 1;
    if (ends_all)
        withdrawals->floor = epoch;
    AUTO_FREE char *text = xprintf("%" PRIu64 " %" PRIu64, epoch, (uint64_t)withdrawals->floor);
    store_put_state(withdrawals->store, STATE_NAME, bytes_of(text));
    withdrawals->epoch = epoch;
    return epoch;
}

static struct tombstone tombstone_of(struct withdrawals *withdrawals, const uint8_t *id)
{
    AUTO(arena) arena = {0};
    struct tombstone tombstone = {0};
    struct bytes value;
    if (store_get(withdrawals->store, (struct entry_key){id, SCOPE}, &arena, &value) &&
        value.size == sizeof tombstone)
        memcpy(&tombstone, value.data, sizeof tombstone);
    return tombstone;
}

void withdrawals_add(struct withdrawals *withdrawals, char *const *ids, size_t count,
                     bool distrusted)
{
    HOLD(&withdrawals->lock);
    uint64_t epoch = count ? next_epoch(withdrawals, false) : 0;
    for (size_t i = 0; i < count; i++) {
        struct digest id;
        if (!digest_parse(&id, bytes_of(ids[i]), 0, NULL))
            continue;
        struct tombstone tombstone = {TOMBSTONE_VERSION,
                                      distrusted || withdrawals_distrust(withdrawals, &id),
                                      htole64(epoch)};
        if (!store_put(withdrawals->store, (struct entry_key){id.hash, SCOPE},
                       (struct bytes){(const char *)&tombstone, sizeof tombstone},
                       &(struct digests){0}, NULL, NULL, NULL))
            next_epoch(withdrawals, true);
    }
}

void withdrawals_add_all(struct withdrawals *withdrawals)
{
    HOLD(&withdrawals->lock);
    next_epoch(withdrawals, true);
}

bool withdrawals_end(struct withdrawals *withdrawals, const Local__Entry *entry)
{
    for (size_t i = 0; i < entry->n_sources; i++) {
        const Local__Source *source = entry->sources[i];
        if (source->id.len != HASH_SIZE || source->epoch < withdrawals->floor ||
            (source->epoch != withdrawals->epoch &&
             source->epoch < le64toh(tombstone_of(withdrawals, source->id.data).epoch)))
            return true;
    }
    return false;
}

bool withdrawals_distrust(struct withdrawals *withdrawals, const struct digest *id)
{
    return withdrawals->epoch && tombstone_of(withdrawals, id->hash).distrusted;
}

Local__Source *source_new(struct arena *arena, const struct digest *id, uint64_t epoch)
{
    Local__Source *source = message_new(arena, &local__source__descriptor);
    source->id = local_blob_of(arena, id)->hash;
    source->epoch = epoch;
    return source;
}
