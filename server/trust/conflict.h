/* What follows when a second result differs from the first. */
#pragma once

#include "server/trust/trust.h"

/* Two results for one key. Both go into quarantine, unless the second is a contributor's, a
 * contributor has had workers run one action twice, or nondeterminism explains them. */
void conflict_handle(struct trust *trust, const Cubby__Event *served, const Cubby__Event *rival,
                     bool for_contributor);
