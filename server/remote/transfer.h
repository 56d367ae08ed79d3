/* Moves blobs between a store and a REAPI service, as zstd where the service has it. All that comes
 * down is verified by the store. */
#pragma once

#include "proto/remote/remote.h"
#include "storage/store/store.h"

enum {
    MAX_TREE_MESSAGE = 64 << 20 /* A packed Tree or Directory. */
};

struct transfer {
    struct remote *remote; /* NULL: coming down only checks that the store has everything. */
    struct store *store;
    struct rpc_wait wait;
};

MUST_CHECK bool transfer_up(const struct transfer *via, const struct digests *blobs,
                            struct error *err);
/* Asks first, and sends only what the service lacks. */
MUST_CHECK bool transfer_offer(const struct transfer *via, const struct digests *blobs,
                               struct error *err);
/* Fetches those that the store lacks. Fails with ERR_NOT_FOUND if one is nowhere. */
MUST_CHECK bool transfer_down(const struct transfer *via, const struct digests *blobs,
                              struct error *err);
/* Brings every blob that `result` needs into the store, and lists them. Inlined files are moved
 * out of the result. */
MUST_CHECK bool transfer_result_down(const struct transfer *via, Reapi__ActionResult *result,
                                     struct arena *arena, struct digests *blobs, struct error *err);
