/* Copies the wrapper's entries between the local store and a remote's action cache. */
#pragma once

#include "server/agent/feed.h"
#include "server/remote/transfer.h"

/* Fails with ERR_NOT_FOUND on a miss. */
MUST_CHECK bool shared_fetch(const struct transfer *via, struct withdrawals *withdrawals,
                             const uint8_t *key, struct error *err);

/* Sends what a replay of the compile needs, and its origin. */
MUST_CHECK bool shared_publish_origin(const struct transfer *via, const Local__Publish *compile,
                                      struct error *err);
/* Sends the compile's entry number `index`, unless it came from the remote or has left the
 * store. */
MUST_CHECK bool shared_publish(const struct transfer *via, struct withdrawals *withdrawals,
                               const struct standing *standing, const Local__Publish *compile,
                               size_t index, bool *sent, struct error *err);
