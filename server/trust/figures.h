/* Gathers the figures behind the dashboard's charts, and writes them to the ledger now and then.
 * A zeroed one is ready for use. */
#pragma once

#include "storage/ledger/ledger.h"

struct figures {
    pthread_mutex_t lock;
    struct arena arena;
    Cubby__Usage *pending;
};

void figures_count(struct figures *figures, const char *name, uint64_t value);
/* What a local daemon says that it did for `user`. */
void figures_add_client(struct figures *figures, const Cubby__Usage *claimed, const char *user);
void figures_flush(struct figures *figures, struct ledger *ledger);
void figures_release(struct figures *figures);
