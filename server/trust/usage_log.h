/* Gathers the counts behind the dashboard's charts, and writes them to the ledger now and then.
 * A zeroed one is ready for use. */
#pragma once

#include "storage/ledger/ledger.h"

struct usage_log {
    pthread_mutex_t lock;
    struct arena arena;
    Cubby__Usage *pending;
};

void usage_log_count(struct usage_log *usage, const char *name, uint64_t value);
/* What a local daemon says that it did for `user`. */
void usage_log_add_client(struct usage_log *usage, const Cubby__Usage *claimed, const char *user);
/* Also frees all that the log holds. */
void usage_log_flush(struct usage_log *usage, struct ledger *ledger);
