/* What opening, appending and querying share. */
#pragma once

#include "storage/ledger/catalog.h"
#include "storage/ledger/chain.h"
#include "storage/ledger/ledger.h"

struct ledger {
    uint64_t retention_ms;
    pthread_mutex_t chain_lock; /* Taken before the history's lock. */
    struct chain chain;
    struct history history;
    struct catalog catalog;

    pthread_cond_t work; /* With the history's lock. */
    pthread_t upkeep;
    bool upkeep_started;
};
