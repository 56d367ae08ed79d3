#include "server/team/housekeeping.h"

#include "proto/signed/signed_bucket.h"
#include "server/trust/bucket_upstream.h"
#include "server/trust/evidence.h"

#include <malloc.h>

enum {
    TICK_MS = 250,
    TICKS_PER_FLUSH = 4 * 60,
    TICKS_PER_PRUNING = 4 * 3600
};

static void run(void *context)
{
    struct housekeeping *housekeeping = context;
    uint64_t tick = 0;
    for (bool going = true; going; tick++) {
        going = ticker_wait(&housekeeping->ticker, TICK_MS);
        /* Each thread's heap would otherwise stay as large as it has ever been. */
        if (tick % TICKS_PER_FLUSH == 0)
            malloc_trim(0);
        struct scheduler_load load = executor_load(housekeeping->executor);
        EACH (trust, housekeeping->set) {
            trust_report_damage(trust);
            usage_log_count(&trust->usage, "load.running", load.running);
            usage_log_count(&trust->usage, "load.queued", load.queued);
            if (tick % TICKS_PER_FLUSH == 0)
                usage_log_flush(&trust->usage, trust->ledger);
            if (tick % TICKS_PER_PRUNING == 0)
                evidence_prune(trust);
        }
    }
}

static void poll_buckets(struct housekeeping *housekeeping)
{
    EACH (trust, housekeeping->set)
        if (trust->ns->bucket.remote)
            bucket_upstream_poll(trust);
}

/* On a thread of its own, because a bucket may be slow. */
static void keep_polling(void *context)
{
    struct housekeeping *housekeeping = context;
    while (ticker_wait(&housekeeping->ticker, DECISIONS_POLL_MS))
        poll_buckets(housekeeping);
}

bool housekeeping_start(struct housekeeping *housekeeping, struct trust_set *set,
                        struct executor *executor, struct error *err)
{
    housekeeping->set = set;
    housekeeping->executor = executor;
    poll_buckets(housekeeping);
    return thread_group_start(&housekeeping->ticker.threads, run, housekeeping, err) &&
           thread_group_start(&housekeeping->ticker.threads, keep_polling, housekeeping, err);
}

void housekeeping_release(struct housekeeping *housekeeping)
{
    ticker_stop(&housekeeping->ticker);
}
