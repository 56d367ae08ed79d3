/* A bucket as a namespace's upstream. Results that are copied from it keep their signer and their
 * provenance, and what its admin withdraws is revoked here too, and so at this server's clients. */
#pragma once

#include "server/trust/results.h"

struct bucket_copy {
    struct signed_entry entry;
    struct author author;
};

/* The result has its claims, as if a client had sent it. Fails with ERR_NOT_FOUND on a miss, which
 * an entry that is refused is too. */
MUST_CHECK Reapi__ActionResult *bucket_copy_get(struct trust *trust, const struct digest *action,
                                                struct arena *arena, struct bucket_copy *copy,
                                                struct error *err);
/* By the bucket's decisions as they are now. */
bool bucket_copy_is_withdrawn(struct trust *trust, const struct bucket_copy *copy);
/* How far the bucket's decisions have been followed here. */
uint64_t bucket_upstream_cursor(struct trust *trust);
/* `entry` has all but its provenance, which is taken from the write. `write` is NULL for a note.
 * The result must have been served here at some time after `cursor` was read. */
MUST_CHECK bool bucket_upstream_put(struct trust *trust, const struct wait_limit *wait,
                                    struct outgoing_entry entry, const Cubby__Write *write,
                                    uint64_t cursor, struct error *err);
/* Reads the bucket's decisions, and follows those that are new. It also revokes what came from a
 * key that has left trust_keys. */
void bucket_upstream_poll(struct trust *trust);
/* A revocation takes only what the server has. A quarantine also keeps out what is written later.
 */
bool bucket_upstream_quarantines(struct trust *trust, const char *id);
