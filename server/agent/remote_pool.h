/* The remotes that callers have named. Callers with the same settings share one, and so what is
 * known about its health. */
#pragma once

#include "common/table.h"
#include "server/agent/fetch_budget.h"
#include "server/agent/poller.h"
#include "server/agent/runners.h"
#include "server/agent/upload_pace.h"
#include "server/remote/transfer.h"

struct pooled_remote {
    struct digest settings;
    atomic_size_t users;   /* At 0 the pool may close it. A user may add another. */
    struct remote *remote; /* NULL if the settings are wrong, as `problem` then says. */
    struct error problem;
    struct poller poller;
    struct runners runners;
    struct fetch_budget budget;
    struct upload_pace pace;
};

struct remote_pool {
    struct local_cache *cache;
    const char *dir; /* The daemon's. */
    pthread_mutex_t lock;
    struct table by_settings;
};

/* Counts the caller as a user. */
struct pooled_remote *remote_pool_take(struct remote_pool *pool, const Local__Session *session,
                                       int64_t timeout_ms);
/* The way between the local store and the remote. */
MUST_CHECK bool pooled_remote_reach(const struct pooled_remote *pooled, struct wait_limit wait,
                                    struct transfer *via, struct error *err);
/* Lets the next call to each remote try again, however it fared before. */
void remote_pool_reset(struct remote_pool *pool);
/* As cursors_rewind(), and hits wait until their remotes have been asked again. */
void remote_pool_rewind(struct remote_pool *pool, int64_t since_ms);
void remote_pool_close_unused(struct remote_pool *pool); /* Which ends their polling. */
void remote_pool_release(struct remote_pool *pool);
