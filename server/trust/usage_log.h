/* Gathers the counts behind the dashboard's charts, and writes them to the ledger now and then.
 * A zeroed one is ready for use. */
#pragma once

#include "common/table.h"
#include "storage/ledger/ledger.h"

struct usage_log {
    pthread_mutex_t lock;
    struct arena arena;
    Cubby__Usage *pending;

    /* When the ledger first names each toolchain and part. It is read when that is asked. */
    pthread_mutex_t first_lock;
    struct arena first_arena;
    struct table first_seen;
    uint64_t read_up_to;
};

void usage_log_count(struct usage_log *usage, const char *name, uint64_t value);
/* What a local daemon says that it did for `user`. */
void usage_log_add_client(struct usage_log *usage, struct ledger *ledger,
                          const Cubby__Usage *claimed, const char *user);
void usage_log_flush(struct usage_log *usage, struct ledger *ledger);
void usage_log_release(struct usage_log *usage); /* After a flush. */

/* `name` is a part's hash or a usage_toolchain_name(). Returns 0 if the ledger does not have it. */
int64_t usage_log_first_seen(struct usage_log *usage, struct ledger *ledger, const char *name);
