/* The two keys of a whole compile. */
#pragma once

#include "client/keys/fields.h"

/* The manifest's, before its dependencies: the plan, the fingerprint and the source. False if the
 * source cannot be read. */
MUST_CHECK bool manifest_key(const struct plan *plan, struct cache_key *out);
/* That of a direct hit: the call as it was typed, on this machine. */
struct digest direct_key(const struct call *call);
