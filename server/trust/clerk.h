/* The thread that does the ledger's chores: it samples the load, writes down usage, reports damage
 * that the store found, and lets old evidence and free memory go. */
#pragma once

#include "server/reapi/service.h"

struct clerk {
    struct service *service;
    struct ticker ticker;
};

MUST_CHECK bool clerk_start(struct clerk *clerk, struct service *service, struct error *err);
void clerk_release(struct clerk *clerk); /* Safe on a zeroed clerk. */
