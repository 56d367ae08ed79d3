/* The thread that does the ledger's chores: it samples the load, writes down usage, reports damage
 * that the store found, and lets old evidence and free memory go. */
#pragma once

#include "server/exec/executor.h"

struct housekeeping {
    struct trust_set *set;
    struct executor *executor;
    struct ticker ticker;
};

MUST_CHECK bool housekeeping_start(struct housekeeping *housekeeping, struct trust_set *set,
                                   struct executor *executor, struct error *err);
void housekeeping_release(struct housekeeping *housekeeping); /* Safe on a zeroed one. */
