/* Copies the client's entries between the local cache and a remote. */
#pragma once

#include "server/agent/local_cache.h"
#include "server/remote/transfer.h"

/* Fails with ERR_NOT_FOUND on a miss. */
MUST_CHECK bool entry_fetch(const struct transfer *via, struct local_cache *cache,
                            const uint8_t *key, struct error *err);
/* Sends one entry of the compile. `cursor` is the last decision that the cache has seen. */
MUST_CHECK bool entry_upload(const struct transfer *via, const Local__Publish *compile,
                             const uint8_t *key, const Local__Entry *entry, uint64_t cursor,
                             struct error *err);
/* Sends a Cubby server what a replay of the compile needs, and its origin. */
MUST_CHECK bool origin_upload(const struct transfer *via, const Local__Publish *compile,
                              struct error *err);
