#include "server/team/uploader.h"

#include "common/clock.h"
#include "common/log.h"
#include "server/trust/results.h"

enum {
    TICK_MS = 250,
    MAX_PAUSE_MS = 30 * 1000,
    CLOSING_MS = 5000,
    MAX_THREADS = 8,
    MAX_FAILURES = 16, /* In one round. */
};

/* One pass over one queue, which several threads share. */
struct round {
    struct trust *trust;
    struct wait_limit wait;
    struct digests actions;
    size_t first; /* Another each time, so that results that always fail hold up no others. */
    atomic_size_t taken, failures;
    atomic_bool left_some;
};

static bool is_too_late(void *context)
{
    const struct uploader *uploader = context;
    return uploader->end_ms && clock_steady_ms() > uploader->end_ms;
}

static void send_one(struct round *round, const struct digest *action)
{
    struct namespace *ns = round->trust->ns;
    struct error err = {0};
    if (results_send_queued(round->trust, action, &round->wait, &err)) {
        upstream_queue_remove(&ns->queue, action);
        return;
    }
    round->left_some = true;
    if (err.code != ERR_CONFLICT && !round->failures++) {
        LOG_WARN("upstream_uploads_wait", "namespace", ns->name, "cause", err.message);
        metrics_add(ns->metrics, METRIC_UPSTREAM_FAILURES, 1);
    }
}

static void send_some(void *context)
{
    struct round *round = context;
    for (size_t i; round->failures < MAX_FAILURES && !wait_is_cancelled(&round->wait) &&
                   (i = round->taken++) < round->actions.count;)
        send_one(round, &round->actions.items[(round->first + i) % round->actions.count]);
}

/* False if something has to be tried again. */
static bool send_all(struct uploader *uploader, struct trust *trust)
{
    AUTO(arena) arena = {0};
    struct round round = {.trust = trust,
                          .wait = {(int64_t)uploader->set->settings->upstream_timeout, is_too_late,
                                   uploader, .purpose = WAIT_UPLOAD},
                          .actions = upstream_queue_list(&trust->ns->queue, &arena),
                          .first = (size_t)clock_steady_ms()};
    struct thread_group threads = {0};
    for (size_t i = 1; i < MAX_THREADS && i < round.actions.count; i++)
        if (!thread_group_start(&threads, send_some, &round, NULL))
            break;
    send_some(&round);
    thread_group_join(&threads);
    return !round.left_some;
}

static void run(void *context)
{
    struct uploader *uploader = context;
    int64_t pause_ms = TICK_MS;
    for (bool going = true; going;) {
        going = ticker_wait(&uploader->ticker, pause_ms);
        bool done = true;
        EACH (trust, uploader->set)
            if (trust->ns->queue.count && !send_all(uploader, trust))
                done = false;
        pause_ms = done ? TICK_MS : 2 * pause_ms < MAX_PAUSE_MS ? 2 * pause_ms : MAX_PAUSE_MS;
    }
}

bool uploader_start(struct uploader *uploader, struct trust_set *set, struct error *err)
{
    uploader->set = set;
    return !namespace_has_upstream(set->items->ns) ||
           thread_group_start(&uploader->ticker.threads, run, uploader, err);
}

void uploader_release(struct uploader *uploader)
{
    uploader->end_ms = clock_steady_ms() + CLOSING_MS;
    ticker_stop(&uploader->ticker);
}
