/* Keeps in step with one Cubby server: a thread asks every second what has been withdrawn, and
 * hands over the figures for its dashboard. Another kind of service is asked only now and then. */
#pragma once

#include "common/sync.h"
#include "proto/remote/remote.h"
#include "server/agent/withdrawals.h"

#include <trust.pb-c.h>

struct link;

/* What the server has said. */
struct standing {
    bool is_cubby, wants_replays, own_workers;
    uint64_t cursor;
};

struct feed {
    struct link *link;
    struct withdrawals *withdrawals;
    char *state_name, *instance;
    int64_t timeout_ms;
    struct thread_group crew;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool asked;    /* Once, whatever came of it. */
    bool answered; /* So `standing` is the server's word. */
    bool hurry, stopping;
    struct standing standing;
    struct arena arena;
    Cubby__Usage *usage;
};

void feed_start(struct feed *feed, struct link *link, struct withdrawals *withdrawals,
                const Local__Session *session, int64_t timeout_ms);
/* Waits, no longer than that, until the server has been asked once. */
struct standing feed_await(struct feed *feed, int64_t patience_ms);
/* For a caller who has just reached the server by other means: asks again if it has not
 * answered. */
struct standing feed_insist(struct feed *feed, int64_t patience_ms);
void feed_add_usage(struct feed *feed, const Local__Finish *finish);
void feed_release(struct feed *feed); /* Hands over the last figures. Safe on a zeroed feed. */
