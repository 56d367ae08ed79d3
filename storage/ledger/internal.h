/* The parts of an open ledger. */
#pragma once

#include "common/sync.h"
#include "storage/ledger/chain.h"
#include "storage/ledger/event_index.h"
#include "storage/ledger/fetches.h"

struct ledger {
    uint64_t retention_ms;
    struct timeline timeline;
    pthread_mutex_t chain_lock;
    struct chain chain;
    struct history history;
    struct event_index index;
    struct fetches fetches;

    /* Indexing and compacting can each take long, so neither shares a thread with the syncs. */
    pthread_cond_t work; /* For the indexer, with the history's lock. */
    struct thread_group indexer;
    struct ticker upkeep;
};
