#include "server/access/issuer.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/oidc/endpoint.h"
#include "proto/wire/remote_config.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REFRESH_MS = 5 * 60 * 1000, /* So long may a key that the issuer has withdrawn still count. */
    RETRY_MS = 30 * 1000,
    DEMAND_PAUSE_MS = 5000,
    SILENCE_MS = 10 * 1000,
    MAX_FETCH_MS = 30 * 1000,
    MAX_WAIT_MS = 2000, /* Within a client's usual timeout. */
    MAX_WAITING = 64,   /* Each holds one of the server's calls. */
};

struct issuer {
    char *url;
    atomic_uint *changes;
    struct thread_group thread;
    atomic_bool stopping;

    /* The thread's own. */
    struct http_client *http;
    json_t *key_set; /* As it was fetched. */
    int64_t fetch_ends_ms;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct jwt_keys *keys;
    bool in_use, fetching, failed;
    uint64_t fetches; /* Those that have ended. */
    int64_t due_ms, next_demand_ms;
    unsigned waiting;
};

static bool gives_up(void *context)
{
    const struct issuer *issuer = context;
    return issuer->stopping || clock_steady_ms() > issuer->fetch_ends_ms;
}

static json_t *get(struct issuer *issuer, const char *url, struct error *err)
{
    json_t *reply =
        endpoint_get(issuer->http, url, NULL,
                     &(struct wait_limit){SILENCE_MS, gives_up, .context = issuer}, err);
    if (!reply)
        error_prefix(err, "%s", url);
    return reply;
}

/* By OpenID Connect Discovery, each time, since the keys may move. */
static json_t *fetch_key_set(struct issuer *issuer, struct error *err)
{
    issuer->fetch_ends_ms = clock_steady_ms() + MAX_FETCH_MS;
    AUTO_FREE char *place = xprintf("%s%s.well-known/openid-configuration", issuer->url,
                                    text_ends(issuer->url, "/") ? "" : "/");
    json_auto_t *about = get(issuer, place, err);
    if (!about)
        return NULL;
    const char *keys_url = json_string_value(json_object_get(about, "jwks_uri"));
    if (!text_equal(json_string_value(json_object_get(about, "issuer")), issuer->url))
        error_set(err, ERR_CORRUPT, "%s describes another issuer", place);
    else if (!keys_url || (!text_starts(keys_url, "https://") && text_starts(place, "https://")))
        error_set(err, ERR_CORRUPT, "%s has no https:// URL as its jwks_uri", place);
    else
        return get(issuer, keys_url, err);
    return NULL;
}

static void free_keys(struct jwt_keys *keys)
{
    jwt_keys_release(keys);
    free(keys);
}

/* Verifying holds the lock, so nobody is using the old keys. */
static void replace_keys(struct issuer *issuer, struct jwt_keys *keys)
{
    HOLD(&issuer->lock);
    free_keys(issuer->keys);
    issuer->keys = keys;
    ++*issuer->changes;
}

static bool refresh(struct issuer *issuer, struct error *err)
{
    json_auto_t *set = fetch_key_set(issuer, err);
    if (!set || json_equal(set, issuer->key_set))
        return set;
    struct jwt_keys *keys = xcalloc(1, sizeof *keys);
    if (!jwt_keys_read(keys, set, err)) {
        free_keys(keys);
        return FAIL_IN(err, "the issuer's key set");
    }
    AUTO_FREE char *count = xprintf("%zu", keys->all.count);
    replace_keys(issuer, keys);
    LOG_INFO("oidc_keys_read", "issuer", issuer->url, "keys", count);
    json_decref(issuer->key_set);
    issuer->key_set = json_incref(set);
    return true;
}

static bool is_due(const struct issuer *issuer)
{
    return issuer->in_use && clock_steady_ms() >= issuer->due_ms;
}

static bool await_turn(struct issuer *issuer)
{
    HOLD(&issuer->lock);
    while (!issuer->stopping && !is_due(issuer))
        sync_wait_until(&issuer->changed, &issuer->lock,
                        issuer->in_use ? issuer->due_ms : clock_steady_ms() + REFRESH_MS);
    issuer->fetching = true;
    return !issuer->stopping;
}

static void run(void *context)
{
    struct issuer *issuer = context;
    while (await_turn(issuer)) {
        struct error err = {0};
        bool refreshed = refresh(issuer, &err);
        if (!refreshed && !issuer->stopping)
            LOG_WARN("oidc_keys_unavailable", "issuer", issuer->url, "cause", err.message);
        HOLD(&issuer->lock);
        issuer->fetching = false;
        issuer->failed = !refreshed;
        issuer->fetches++;
        issuer->due_ms = clock_steady_ms() + (refreshed ? REFRESH_MS : RETRY_MS);
        pthread_cond_broadcast(&issuer->changed);
    }
}

struct issuer *issuer_start(const char *url, atomic_uint *changes, struct error *err)
{
    AUTO(arena) arena = {0};
    struct strings env = strings_from(&arena, (const char *const *)environ);
    struct issuer *issuer = xmalloc(sizeof *issuer);
    *issuer = (struct issuer){
        .url = xstrdup(url),
        .changes = changes,
        .http = http_client_new(&(struct http_config){.env = remote_variables(&arena, &env, url)}),
        .keys = xcalloc(1, sizeof *issuer->keys),
        .in_use = true,
    };
    if (thread_group_start(&issuer->thread, run, issuer, err))
        return issuer;
    issuer_stop(issuer);
    return NULL;
}

void issuer_stop(struct issuer *issuer)
{
    issuer->stopping = true;
    issuer_set_in_use(issuer, false);
    thread_group_join(&issuer->thread);
    http_client_free(issuer->http);
    json_decref(issuer->key_set);
    free_keys(issuer->keys);
    free(issuer->url);
    free(issuer);
}

const char *issuer_url(const struct issuer *issuer)
{
    return issuer->url;
}

void issuer_set_in_use(struct issuer *issuer, bool in_use)
{
    HOLD(&issuer->lock);
    issuer->in_use = in_use;
    pthread_cond_broadcast(&issuer->changed);
}

/* Has the keys fetched, unless a token has caused that lately. True if a fetch has ended since. */
static bool demand_keys(struct issuer *issuer, struct wait_notice notice)
{
    int64_t now = clock_steady_ms();
    if (!issuer->fetching && !is_due(issuer)) {
        if (now < issuer->next_demand_ms)
            return false;
        issuer->next_demand_ms = now + DEMAND_PAUSE_MS;
        issuer->due_ms = now;
        pthread_cond_broadcast(&issuer->changed);
    }
    if (issuer->waiting == MAX_WAITING)
        return false;
    if (notice.give)
        notice.give(notice.context);
    uint64_t before = issuer->fetches;
    issuer->waiting++;
    while (issuer->fetches == before &&
           sync_wait_until(&issuer->changed, &issuer->lock, now + MAX_WAIT_MS)) {
    }
    issuer->waiting--;
    return issuer->fetches != before;
}

bool issuer_verify(struct issuer *issuer, const struct jwt *jwt, struct wait_notice notice,
                   struct error *err)
{
    HOLD(&issuer->lock);
    bool fresh = !jwt_keys_find(issuer->keys, jwt) && demand_keys(issuer, notice);
    const struct jwt_key *key = jwt_keys_find(issuer->keys, jwt);
    if (key)
        return jwt_is_signed_by(jwt, key) ||
               FAIL(err, ERR_DENIED, "the ID token's signature is wrong");
    /* The cause may name a proxy or an inner address, and so is only in the log. */
    if (issuer->failed)
        return FAIL(err, ERR_UNAVAILABLE,
                    "the server cannot fetch the keys of the ID token's issuer; its log says why");
    return FAIL(err, fresh ? ERR_DENIED : ERR_UNAVAILABLE,
                "the ID token is signed with a key that its issuer %s",
                fresh ? "does not list" : "did not list a moment ago; try again");
}
