#include "server/agent/feed.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/wire/methods.h"
#include "server/agent/links.h"
#include "server/core/usage.h"

#include <inttypes.h>
#include <stdlib.h>

#define FIRST_STATE "first feed"

enum {
    POLL_MS = 1000,
    REFUSED_PAUSE_MS = 30 * 1000,
    FOREIGN_PAUSE_MS = 5 * 60 * 1000,
    FAREWELL_MS = 500,
};

/* Where this store stands in the server's log. The store holds it, so that it is lost together with
 * any tombstones that could not be written. */
static void read_place(struct feed *feed, struct arena *arena, Cubby__SyncRequest *request)
{
    AUTO(buf) text = {0};
    int64_t now_ms = clock_wall_ms();
    /* A new address may be a known server's, so the store's age counts from its first server. */
    if (!store_get_state(feed->withdrawals->store, feed->state_name, &text) &&
        !store_get_state(feed->withdrawals->store, FIRST_STATE, &text)) {
        buf_printf(&text, "%" PRId64 " ", now_ms);
        store_put_state(feed->withdrawals->store, FIRST_STATE, buf_bytes(&text));
    }
    char *ledger = NULL;
    uint64_t number = strtoull(buf_text(&text), &ledger, 10);
    request->ledger = arena_strdup(arena, ledger + (*ledger == ' '));
    if (*request->ledger)
        request->cursor = number;
    else
        request->age_ms = (uint64_t)now_ms > number ? (uint64_t)now_ms - number : 0;
}

static void apply(struct feed *feed, const Cubby__SyncRequest *request,
                  const Cubby__SyncResponse *reply)
{
    withdrawals_add(feed->withdrawals, reply->withdrawn, reply->n_withdrawn, false);
    if (reply->withdraw_all)
        withdrawals_add_all(feed->withdrawals);
    AUTO_FREE char *count = xprintf("%zu", reply->n_withdrawn);
    if (reply->n_withdrawn || reply->withdraw_all)
        LOG_INFO("withdrawn", "results", reply->withdraw_all ? "all" : count);
    AUTO_FREE char *place = xprintf("%" PRIu64 " %s", reply->cursor, reply->ledger);
    if (reply->cursor != request->cursor || !text_equal(reply->ledger, request->ledger))
        store_put_state(feed->withdrawals->store, feed->state_name, bytes_of(place));
}

static Cubby__Usage *take_usage(struct feed *feed, struct arena *arena)
{
    HOLD(&feed->lock);
    Cubby__Usage *usage = feed->usage ? message_new(arena, &cubby__usage__descriptor) : NULL;
    if (usage)
        usage_merge(arena, usage, feed->usage);
    feed->usage = NULL;
    arena_release(&feed->arena);
    return usage;
}

static bool is_stopping(void *context)
{
    struct feed *feed = context;
    HOLD(&feed->lock);
    return feed->stopping;
}

/* Returns how long to pause. */
static int64_t ask(struct feed *feed, const struct rpc_wait *wait)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    Cubby__SyncRequest request = CUBBY__SYNC_REQUEST__INIT;
    request.instance_name = field_of_text(feed->instance);
    request.usage = take_usage(feed, &arena);
    read_place(feed, &arena, &request);
    struct rpc_unary call = {TRUST_SERVICE "Sync", &request.base, &cubby__sync_response__descriptor,
                             0};
    struct remote *remote = link_remote(feed->link, &err);
    const Cubby__SyncResponse *reply =
        remote ? remote_call(remote, &call, wait, &arena, &err) : NULL;
    if (reply)
        apply(feed, &request, reply);
    if (reply && reply->more)
        return 0;

    HOLD(&feed->lock);
    feed->asked = true;
    feed->answered |= reply || err.code != ERR_UNAVAILABLE;
    if (reply)
        feed->standing =
            (struct standing){true, reply->wants_replays, reply->own_workers, reply->cursor};
    pthread_cond_broadcast(&feed->changed);
    return reply || err.code == ERR_UNAVAILABLE ||
                   (feed->standing.is_cubby && err.code != ERR_DENIED)
               ? POLL_MS
           : err.code == ERR_UNSUPPORTED ? FOREIGN_PAUSE_MS
                                         : REFUSED_PAUSE_MS;
}

static bool pause_for(struct feed *feed, int64_t duration_ms)
{
    int64_t until = clock_steady_ms() + duration_ms;
    HOLD(&feed->lock);
    while (!feed->stopping && !feed->hurry && sync_wait_until(&feed->changed, &feed->lock, until)) {
    }
    feed->hurry = false;
    return !feed->stopping;
}

static void run(void *context)
{
    struct feed *feed = context;
    while (pause_for(feed, ask(feed, &(struct rpc_wait){feed->timeout_ms, is_stopping, feed}))) {
    }
}

void feed_start(struct feed *feed, struct link *link, struct withdrawals *withdrawals,
                const Local__Session *session, int64_t timeout_ms)
{
    AUTO_FREE char *server = xprintf("%s %s", session->remote, session->instance);
    struct digest name = digest_of(bytes_of(server));
    *feed = (struct feed){.link = link,
                          .withdrawals = withdrawals,
                          .state_name = xprintf("feed %s", digest_hex(&name).text),
                          .instance = xstrdup(session->instance),
                          .timeout_ms = timeout_ms};
    if (!thread_group_start(&feed->crew, run, feed, NULL))
        feed->asked = feed->answered = true;
}

struct standing feed_await(struct feed *feed, int64_t patience_ms)
{
    int64_t until = clock_steady_ms() + patience_ms;
    HOLD(&feed->lock);
    while (!feed->asked && sync_wait_until(&feed->changed, &feed->lock, until)) {
    }
    feed->asked |= patience_ms > 0; /* One wait is enough. */
    return feed->standing;
}

struct standing feed_insist(struct feed *feed, int64_t patience_ms)
{
    int64_t until = clock_steady_ms() + patience_ms;
    HOLD(&feed->lock);
    feed->hurry = !feed->answered;
    if (feed->hurry)
        pthread_cond_broadcast(&feed->changed);
    while (!feed->answered && sync_wait_until(&feed->changed, &feed->lock, until)) {
    }
    return feed->standing;
}

void feed_add_usage(struct feed *feed, const Local__Finish *finish)
{
    HOLD(&feed->lock);
    if (!feed->usage)
        feed->usage = message_new(&feed->arena, &cubby__usage__descriptor);
    for (size_t i = 0; i < finish->n_add; i++)
        usage_add_count(&feed->arena, feed->usage, finish->add[i]->name, finish->add[i]->value);
    Cubby__Toolchain toolchain = CUBBY__TOOLCHAIN__INIT;
    toolchain.parts = finish->toolchain;
    toolchain.n_parts = finish->n_toolchain;
    toolchain.compiles = 1;
    usage_add_toolchain(&feed->arena, feed->usage, &toolchain);
}

void feed_release(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->stopping = true;
    pthread_cond_broadcast(&feed->changed);
    pthread_mutex_unlock(&feed->lock);
    thread_group_join(&feed->crew);
    if (feed->usage && feed->standing.is_cubby)
        ask(feed, &(struct rpc_wait){.timeout_ms = FAREWELL_MS});
    arena_release(&feed->arena);
    free_at(&feed->state_name);
    free_at(&feed->instance);
}
