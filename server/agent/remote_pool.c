#include "server/agent/remote_pool.h"

#include "proto/wire/methods.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    /* Unused ones beyond this are closed: a CI job may bring a new token each time. */
    MAX_REMOTES = 16
};

static const char *host_header(struct arena *arena)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    for (char *at = name; *at; at++)
        if (*at <= ' ' || *at > '~')
            *at = '?';
    return arena_printf(arena, HOST_HEADER "=%s", *name ? name : "?");
}

static struct remote *open_remote(const Local__Session *session, const char *dir, struct error *err)
{
    AUTO(arena) arena = {0};
    struct remote_config config = {
        .url = session->remote,
        .instance = session->instance,
        .token = session->token,
        .oidc = (enum oidc_mode)session->oidc,
        .id_token = session->id_token,
        .proxy = *session->proxy ? session->proxy : NULL,
        .ca = *session->ca ? session->ca : NULL,
        .certificate = *session->certificate ? session->certificate : NULL,
        .key = *session->certificate_key ? session->certificate_key : NULL,
        .sign_key = session->sign_key,
        .trust_keys = session->trust_keys,
        .state_dir = dir,
        .read_only = session->read_only,
    };
    for (size_t i = 0; i < session->n_headers; i++)
        strings_push(&arena, &config.headers, session->headers[i]);
    for (size_t i = 0; i < session->n_variables; i++)
        strings_push(&arena, &config.env, session->variables[i]);
    strings_push(&arena, &config.headers, host_header(&arena));
    return remote_open(&config, err);
}

static void close_pooled(struct pooled_remote *pooled)
{
    poller_release(&pooled->poller);
    remote_close(pooled->remote);
    free(pooled);
}

static bool close_one_unused(struct remote_pool *pool)
{
    size_t cursor = 0;
    for (struct pooled_remote *pooled; (pooled = table_next(&pool->by_settings, &cursor));)
        if (!pooled->users) {
            close_pooled(table_remove(&pool->by_settings, digest_key(&pooled->settings)));
            return true;
        }
    return false;
}

struct pooled_remote *remote_pool_take(struct remote_pool *pool, const Local__Session *session,
                                       int64_t timeout_ms)
{
    AUTO(arena) arena = {0};
    Local__Session relevant = *session;
    relevant.max_size = relevant.idle_ms = relevant.remote_timeout_ms = 0;
    relevant.fetch_grace_ms = 0;
    relevant.after_others = relevant.require_worker = false;
    relevant.read_only &= remote_url_is_bucket(session->remote); /* Whose readers may write. */
    relevant.idle_is_default = false;
    relevant.version = "";
    struct digest settings = digest_of(message_bytes(&arena, &relevant.base));

    HOLD(&pool->lock);
    struct pooled_remote *pooled = table_get(&pool->by_settings, digest_key(&settings));
    /* What the system lacked may have been installed since. */
    if (pooled && !pooled->remote && !pooled->users) {
        close_pooled(table_remove(&pool->by_settings, digest_key(&settings)));
        pooled = NULL;
    }
    if (!pooled) {
        if (pool->by_settings.count >= MAX_REMOTES)
            close_one_unused(pool);
        pooled = xcalloc(1, sizeof *pooled);
        pooled->settings = settings;
        pooled->remote = open_remote(session, pool->dir, &pooled->problem);
        poller_start(&pooled->poller, pooled->remote, pool->cache, session, timeout_ms);
        table_put(&pool->by_settings, digest_key(&pooled->settings), pooled);
    }
    pooled->users++;
    return pooled;
}

bool pooled_remote_reach(const struct pooled_remote *pooled, struct wait_limit wait,
                         struct transfer *via, struct error *err)
{
    *via = (struct transfer){pooled->remote, pooled->poller.cache->store, wait};
    return pooled->remote || FAIL(err, pooled->problem.code, "%s", pooled->problem.message);
}

void remote_pool_reset(struct remote_pool *pool)
{
    HOLD(&pool->lock);
    size_t cursor = 0;
    for (struct pooled_remote *pooled; (pooled = table_next(&pool->by_settings, &cursor));)
        if (pooled->remote)
            remote_reset(pooled->remote);
}

void remote_pool_rewind(struct remote_pool *pool, int64_t since_ms)
{
    HOLD(&pool->lock);
    cursors_rewind(pool->cache, since_ms);
    size_t cursor = 0;
    for (struct pooled_remote *pooled; (pooled = table_next(&pool->by_settings, &cursor));)
        poller_ask_again(&pooled->poller);
}

void remote_pool_close_unused(struct remote_pool *pool)
{
    HOLD(&pool->lock);
    while (close_one_unused(pool)) {
    }
}

void remote_pool_release(struct remote_pool *pool)
{
    size_t cursor = 0;
    for (struct pooled_remote *pooled; (pooled = table_next(&pool->by_settings, &cursor));)
        close_pooled(pooled);
    table_release(&pool->by_settings);
}
