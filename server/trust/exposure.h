/* Exposure: the results through which a machine can have got one result's bytes, or something that
 * was built from them. An object lies in its manifest and in its last step, and maybe under other
 * keys, so fetches of one id would miss most of those who hold it. */
#pragma once

#include "server/trust/result_set.h"

/* Adds the results that stand for this write: itself, a pointer's object, and the steps behind it
 * that no audit has confirmed, since the fault may lie in any of those. */
void exposure_add_write(struct result_set *set, struct trust *trust, const Cubby__Event *event);
/* Adds those with the same bytes, and those that were built from any, at any remove. */
void exposure_complete(struct result_set *set, struct trust *trust);

/* Visits the fetches or the writes of the set's results, one result after another. Of `query`, the
 * index and the order count. A contributor's own result is only that contributor's. */
void exposure_walk(const struct result_set *set, struct trust *trust, struct ledger_query query,
                   ledger_visit_fn *visit, void *context);
