/* The files of the results in reports. They are plain copies beside the store, named by their
 * SHA-256, so eviction does not reach them. */
#pragma once

#include "server/trust/trust.h"

/* Copies those that the store still has. With `modest`, for a contributor, only small ones. */
void evidence_pin(struct trust *trust, const Cubby__Write *write, bool modest);
/* Fails with ERR_NOT_FOUND if it is not pinned. */
MUST_CHECK bool evidence_open(const struct trust *trust, const char *hash, int *fd, uint64_t *size,
                              struct error *err);
/* Removes the files of reports that were resolved longer ago than the retention. */
void evidence_prune(struct trust *trust);
