/* One upload: how it is made of a compile's entries, and how it is sent, perhaps days later.
 *
 * An upload holds copies of its entries, because the store's index may lose its newest to a kill.
 * Their files stay in the store. */
#pragma once

#include "server/agent/counters.h"
#include "server/agent/remote_pool.h"

/* Names the remote and namespace of a session, and none of its secrets. */
struct digest upload_destination(const Local__Session *session);

bool upload_would_be_signed(const struct pooled_remote *remote);

/* With those of the compile's entries that are to be shared, which may be none. `size` gets what
 * their files take in the store. */
Local__Upload *upload_make(struct local_cache *cache, struct pooled_remote *remote,
                           const Local__Publish *compile, struct arena *arena, uint64_t *size);

struct upload_route {
    struct local_cache *cache;
    struct counters *counters;
    pthread_mutex_t *origin_lock; /* So that a toolchain travels once. */

    /* upload_reach() sets these. */
    struct transfer via;
    bool accepts_results;
    uint64_t cursor;
};

/* Fails unless the remote answers, and the cache has heard whether it makes decisions. */
MUST_CHECK bool upload_reach(struct upload_route *route, struct pooled_remote *remote,
                             struct wait_limit wait, struct error *err);
/* Leaves out, and counts, what has been withdrawn or evicted meanwhile. It is safe to repeat. */
MUST_CHECK bool upload_send(const struct upload_route *route, const Local__Upload *upload,
                            struct error *err);
