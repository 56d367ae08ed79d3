/* Finds the writes that a person means by a key, an id, a file, a writer, a time or a part of a
 * toolchain. */
#pragma once

#include "server/trust/trust.h"

#include <trust.pb-c.h>

/* The event lasts until the function returns. False ends the search. */
typedef bool write_visit_fn(void *context, const Cubby__Event *event);

/* Visits the writes that match, newest first, from before the serial `before` if that is not 0.
 * Fails with ERR_INVALID for a malformed or ambiguous selection, and with ERR_NOT_FOUND for an
 * unknown target. */
MUST_CHECK bool writes_select(struct trust *trust, const Cubby__Selection *selection,
                              uint64_t before, write_visit_fn *visit, void *context,
                              struct error *err);
