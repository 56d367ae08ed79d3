#include "server/trust/clerk.h"

#include "server/trust/evidence.h"

#include <malloc.h>

enum {
    TICK_MS = 250,
    TICKS_PER_FLUSH = 4 * 60,
    TICKS_PER_PRUNING = 4 * 3600
};

static void run(void *context)
{
    struct clerk *clerk = context;
    uint64_t tick = 0;
    for (bool going = true; going; tick++) {
        going = ticker_wait(&clerk->ticker, TICK_MS);
        /* Each thread's heap would otherwise stay as large as it has ever been. */
        if (tick % TICKS_PER_FLUSH == 0)
            malloc_trim(0);
        struct scheduler_load load = executor_load(&clerk->service->executor);
        EACH (ns, &clerk->service->namespaces) {
            trust_report_damage(ns);
            figures_count(&ns->trust->figures, "load.running", load.running);
            figures_count(&ns->trust->figures, "load.queued", load.queued);
            if (tick % TICKS_PER_FLUSH == 0)
                figures_flush(&ns->trust->figures, ns->trust->ledger);
            if (tick % TICKS_PER_PRUNING == 0)
                evidence_prune(ns);
        }
    }
}

bool clerk_start(struct clerk *clerk, struct service *service, struct error *err)
{
    clerk->service = service;
    return thread_group_start(&clerk->ticker.threads, run, clerk, err);
}

void clerk_release(struct clerk *clerk)
{
    ticker_stop(&clerk->ticker);
}
