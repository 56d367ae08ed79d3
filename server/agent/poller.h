/* A thread that reads one remote's decisions every second, withdraws what they name from the local
 * cache, and sends along the usage and the calls for the remote's dashboard. A bucket, where each
 * request has a price, and a remote that has no decisions are asked less often. */
#pragma once

#include "common/sync.h"
#include "proto/remote/remote.h"
#include "server/agent/call_outbox.h"
#include "server/agent/local_cache.h"

/* As in the last SyncResponse. Zeroed before the first. */
struct poll_result {
    bool replied, wants_replays, own_workers;
    uint64_t cursor;
};

struct poller {
    struct remote *remote;
    struct local_cache *cache;
    char *cursor_state; /* The name under which the store keeps the cursor. */
    int64_t timeout_ms;
    struct thread_group thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool asked;   /* Once, whatever came of it. */
    bool reached; /* The remote replied or refused, so `latest` is its word. */
    bool denied;  /* At the last poll. */
    bool hurry, stopping;
    struct poll_result latest;
    struct arena arena;
    Cubby__Usage *usage; /* Not yet sent. */
    struct call_outbox calls;
};

/* With a NULL `remote`, nothing is polled and nobody waits. */
void poller_start(struct poller *poller, struct remote *remote, struct local_cache *cache,
                  const Local__Session *session, int64_t timeout_ms);
/* Waits, no longer than that, until the remote has been asked once. */
struct poll_result poller_await(struct poller *poller, int64_t patience_ms);
/* Polls at once, and makes poller_await() wait for that. */
void poller_ask_again(struct poller *poller);
/* For a caller who has just reached the remote itself: asks again unless the poller has its word,
 * and gives the last decision that the cache has seen. Fails with ERR_UNAVAILABLE. */
MUST_CHECK bool poller_insist(struct poller *poller, const struct wait_limit *wait,
                              uint64_t *cursor, struct error *err);
void poller_add_usage(struct poller *poller, const Local__Finish *finish);
void poller_release(struct poller *poller); /* Sends the last usage. */

/* For a store that takes in entries from the past. Each remote's next poll reads all decisions
 * since then, or since the store's first poll if that was earlier. */
void cursors_rewind(struct local_cache *cache, int64_t since_ms);
