#include "server/agent/poller.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/signed/signed_bucket.h"
#include "server/core/usage.h"

#include <inttypes.h>
#include <stdlib.h>

/* The names of states in the store. The first is followed by a hash of the remote's address. */
#define CURSOR_STATE "feed "
#define FIRST_STATE "first feed"
/* How often all cursors were given up. After a cursor's name: how often when that was written. */
#define REWINDS_STATE " rewinds"

enum {
    POLL_MS = 1000,
    REFUSED_PAUSE_MS = 30 * 1000,
    UNSUPPORTED_PAUSE_MS = 5 * 60 * 1000,
    LAST_POLL_MS = 500,
    LAST_CALLS_MS = 2000,
    CANCEL_CHECK_MS = 100,
};

static uint64_t rewinds_of(struct store *store, const char *cursor_state)
{
    AUTO_FREE char *name = xprintf("%s" REWINDS_STATE, cursor_state);
    AUTO(buf) text = {0};
    return store_get_state(store, name, &text) ? strtoull(buf_text(&text), NULL, 10) : 0;
}

static void put_rewinds(struct store *store, const char *cursor_state, uint64_t count)
{
    AUTO_FREE char *name = xprintf("%s" REWINDS_STATE, cursor_state);
    AUTO_FREE char *text = xprintf("%" PRIu64, count);
    store_put_state(store, name, bytes_of(text));
}

void cursors_rewind(struct local_cache *cache, int64_t since_ms)
{
    HOLD(&cache->withdrawing);
    AUTO(buf) first = {0};
    AUTO_FREE char *since = xprintf("%" PRId64 " ", since_ms);
    if (!store_get_state(cache->store, FIRST_STATE, &first) ||
        since_ms < strtoll(buf_text(&first), NULL, 10))
        store_put_state(cache->store, FIRST_STATE, bytes_of(since));
    put_rewinds(cache->store, "", rewinds_of(cache->store, "") + 1);
}

/* Where this store stands in the server's log. The store holds it, so that it is lost together with
 * any tombstones that could not be written. Returns the number of rewinds so far. */
static uint64_t read_cursor(struct poller *poller, struct arena *arena, Cubby__SyncRequest *request)
{
    struct store *store = poller->cache->store;
    HOLD(&poller->cache->withdrawing);
    uint64_t rewinds = rewinds_of(store, "");
    bool rewound = rewinds != rewinds_of(store, poller->cursor_state);
    AUTO(buf) text = {0};
    int64_t now_ms = clock_wall_ms();
    /* A new address may be a known server's, so the store's age counts from its first server. */
    if ((rewound || !store_get_state(store, poller->cursor_state, &text)) &&
        !store_get_state(store, FIRST_STATE, &text)) {
        buf_printf(&text, "%" PRId64 " ", now_ms);
        store_put_state(store, FIRST_STATE, buf_bytes(&text));
    }
    char *ledger = NULL;
    uint64_t number = strtoull(buf_text(&text), &ledger, 10);
    request->ledger = arena_strdup(arena, ledger + (*ledger == ' '));
    if (*request->ledger)
        request->cursor = number;
    else
        request->age_ms = (uint64_t)now_ms > number ? (uint64_t)now_ms - number : 0;
    return rewinds;
}

static void apply(struct poller *poller, const Cubby__SyncRequest *request,
                  const Cubby__SyncResponse *reply, uint64_t rewinds)
{
    tombstones_add(poller->cache, reply->withdrawn, reply->n_withdrawn, false);
    if (reply->withdraw_all)
        tombstones_add_all(poller->cache);
    AUTO_FREE char *count = xprintf("%zu", reply->n_withdrawn);
    if (reply->n_withdrawn || reply->withdraw_all)
        LOG_INFO("withdrawn", "results", reply->withdraw_all ? "all" : count);
    AUTO_FREE char *cursor = xprintf("%" PRIu64 " %s", reply->cursor, reply->ledger);
    if (reply->cursor != request->cursor || !text_equal(reply->ledger, request->ledger))
        store_put_state(poller->cache->store, poller->cursor_state, bytes_of(cursor));
    if (rewinds != rewinds_of(poller->cache->store, poller->cursor_state))
        put_rewinds(poller->cache->store, poller->cursor_state, rewinds);
}

static Cubby__Usage *take_usage(struct poller *poller, struct arena *arena)
{
    HOLD(&poller->lock);
    Cubby__Usage *usage = poller->usage ? message_new(arena, &cubby__usage__descriptor) : NULL;
    if (usage)
        usage_merge(arena, usage, poller->usage);
    poller->usage = NULL;
    arena_release(&poller->arena);
    return usage;
}

static bool is_stopping(void *context)
{
    struct poller *poller = context;
    HOLD(&poller->lock);
    return poller->stopping;
}

/* Returns how long to pause. */
static int64_t poll_once(struct poller *poller, const struct wait_limit *wait)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    Cubby__SyncRequest request = CUBBY__SYNC_REQUEST__INIT;
    request.usage = take_usage(poller, &arena);
    uint64_t rewinds = read_cursor(poller, &arena, &request);
    const Cubby__SyncResponse *reply =
        remote_read_decisions(poller->remote, wait, &request, &arena, &err);
    if (reply)
        apply(poller, &request, reply, rewinds);
    if (reply && reply->more)
        return 0;
    if (reply || err.code == ERR_UNSUPPORTED)
        call_outbox_set_wanted(&poller->calls, reply && reply->wants_builds);
    else if (err.code != ERR_CANCELLED)
        call_outbox_hold(&poller->calls);

    HOLD(&poller->lock);
    if (rewinds != rewinds_of(poller->cache->store, ""))
        return 0;
    poller->asked = true;
    poller->reached |= reply || (err.code != ERR_UNAVAILABLE && err.code != ERR_LIMIT);
    poller->denied = !reply && err.code == ERR_DENIED;
    if (reply)
        poller->latest =
            (struct poll_result){true, reply->wants_replays, reply->own_workers, reply->cursor};
    pthread_cond_broadcast(&poller->changed);
    if (remote_bucket(poller->remote) && err.code != ERR_UNAVAILABLE)
        return DECISIONS_POLL_MS;
    if (reply || err.code == ERR_UNAVAILABLE || (poller->latest.replied && err.code != ERR_DENIED))
        return POLL_MS;
    return err.code == ERR_UNSUPPORTED ? UNSUPPORTED_PAUSE_MS : REFUSED_PAUSE_MS;
}

static bool pause_for(struct poller *poller, int64_t duration_ms)
{
    int64_t until = clock_steady_ms() + duration_ms;
    HOLD(&poller->lock);
    while (!poller->stopping && !poller->hurry &&
           sync_wait_until(&poller->changed, &poller->lock, until)) {
    }
    poller->hurry = false;
    return !poller->stopping;
}

static void run(void *context)
{
    struct poller *poller = context;
    struct wait_limit wait = {poller->timeout_ms, is_stopping, .context = poller};
    for (bool going = true; going;) {
        int64_t pause_ms = poll_once(poller, &wait);
        if (pause_ms)
            call_outbox_send(&poller->calls, poller->remote, &wait);
        going = pause_for(poller, pause_ms);
    }
}

void poller_start(struct poller *poller, struct remote *remote, struct local_cache *cache,
                  const Local__Session *session, int64_t timeout_ms)
{
    AUTO_FREE char *server = xprintf("%s %s", session->remote, session->instance);
    struct digest name = digest_of(bytes_of(server));
    *poller = (struct poller){remote, cache, xprintf(CURSOR_STATE "%s", digest_hex(&name).text),
                              .timeout_ms = timeout_ms};
    if (!remote || !thread_group_start(&poller->thread, run, poller, NULL))
        poller->asked = poller->reached = true;
}

struct poll_result poller_await(struct poller *poller, int64_t patience_ms)
{
    int64_t until = clock_steady_ms() + patience_ms;
    HOLD(&poller->lock);
    while (!poller->asked && sync_wait_until(&poller->changed, &poller->lock, until)) {
    }
    poller->asked |= patience_ms > 0; /* One wait is enough. */
    return poller->latest;
}

bool poller_insist(struct poller *poller, const struct wait_limit *wait, uint64_t *cursor,
                   struct error *err)
{
    int64_t until = clock_steady_ms() + wait->timeout_ms;
    HOLD(&poller->lock);
    /* The token that was refused may have become valid since. */
    if (poller->denied && !poller->latest.replied)
        poller->reached = false;
    poller->hurry = !poller->reached;
    if (poller->hurry)
        pthread_cond_broadcast(&poller->changed);
    while (!poller->reached && clock_steady_ms() < until && !wait_is_cancelled(wait))
        sync_wait_until(&poller->changed, &poller->lock, clock_steady_ms() + CANCEL_CHECK_MS);
    *cursor = poller->latest.cursor;
    return poller->reached ||
           FAIL(err, ERR_UNAVAILABLE, "the remote has not said which results it has withdrawn");
}

void poller_ask_again(struct poller *poller)
{
    HOLD(&poller->lock);
    poller->asked = !poller->remote;
    poller->hurry = true;
    pthread_cond_broadcast(&poller->changed);
}

void poller_add_usage(struct poller *poller, const Local__Finish *finish)
{
    HOLD(&poller->lock);
    if (!poller->usage)
        poller->usage = message_new(&poller->arena, &cubby__usage__descriptor);
    for (size_t i = 0; i < finish->n_add; i++)
        usage_add_count(&poller->arena, poller->usage, finish->add[i]->name, finish->add[i]->value);
    Cubby__Toolchain toolchain = CUBBY__TOOLCHAIN__INIT;
    toolchain.parts = finish->toolchain;
    toolchain.n_parts = finish->n_toolchain;
    toolchain.compiles = 1;
    usage_add_toolchain(&poller->arena, poller->usage, &toolchain);
}

void poller_release(struct poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    poller->stopping = true;
    pthread_cond_broadcast(&poller->changed);
    pthread_mutex_unlock(&poller->lock);
    thread_group_join(&poller->thread);
    if (poller->usage && poller->latest.replied && remote_is_cubby(poller->remote))
        poll_once(poller, &(struct wait_limit){.timeout_ms = LAST_POLL_MS});
    call_outbox_send(&poller->calls, poller->remote,
                     &(struct wait_limit){.timeout_ms = LAST_CALLS_MS});
    call_outbox_release(&poller->calls);
    arena_release(&poller->arena);
    free_at(&poller->cursor_state);
}
