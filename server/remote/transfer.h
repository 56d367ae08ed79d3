/* Moves blobs and entries between a store and a remote of any kind, for the agent and for a team
 * server's upstream alike. All that comes down is verified by the store. */
#pragma once

#include "proto/remote/remote.h"
#include "storage/store/store.h"

enum {
    MAX_TREE_MESSAGE = 64 << 20 /* A packed Tree or Directory. */
};

struct transfer {
    struct remote *remote; /* NULL: coming down only checks that the store has everything. */
    struct store *store;
    struct wait_limit wait;
};

struct blob_source store_as_source(struct store *store);
struct blob_sink store_as_sink(struct store *store);

MUST_CHECK bool transfer_up(const struct transfer *via, const struct digests *blobs,
                            struct error *err);
/* Asks first, and sends only what the remote lacks. */
MUST_CHECK bool transfer_offer(const struct transfer *via, const struct digests *blobs,
                               struct error *err);
/* Fetches those that the store lacks. Fails with ERR_NOT_FOUND if one is nowhere. */
MUST_CHECK bool transfer_down(const struct transfer *via, const struct digests *blobs,
                              struct error *err);
/* Brings every blob that `result` needs into the store, and lists them. Inlined files are moved
 * out of the result. */
MUST_CHECK bool transfer_result_down(const struct transfer *via, Reapi__ActionResult *result,
                                     struct arena *arena, struct digests *blobs, struct error *err);

/* Asks for the body of one of the client's entries inline. transfer_result_down() gets the rest.
 * Fails with ERR_NOT_FOUND on a miss. `found` is zeroed, unless the remote is a bucket. */
MUST_CHECK Reapi__ActionResult *transfer_get_entry(const struct transfer *via,
                                                   const struct digest *action, struct arena *arena,
                                                   struct signed_entry *found, struct error *err);

/* Sends the blobs that the remote lacks, and then the entry. Does nothing at a remote that accepts
 * no results. */
MUST_CHECK bool transfer_put_entry(const struct transfer *via, const struct outgoing_entry *entry,
                                   struct error *err);
