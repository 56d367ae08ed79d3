#include "proto/bucket/aws_credentials.h"

#include "common/clock.h"
#include "common/sync.h"
#include "common/text.h"

enum {
    RENEW_BEFORE_MS = 5 * 60 * 1000,
    REREAD_MS = 60 * 1000, /* Another program may rewrite a profile. */
    ANONYMOUS_MS = 15 * 60 * 1000,
    RETRY_MS = 5 * 1000,
    POLL_MS = 20,
};

static const char *copied(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

static struct aws_keys keys_copy(struct arena *arena, const struct aws_keys *keys)
{
    return (struct aws_keys){copied(arena, keys->id), copied(arena, keys->secret),
                             copied(arena, keys->token), copied(arena, keys->source),
                             keys->expires_ms};
}

static int64_t time_to_keep(const struct aws_keys *keys, int64_t now)
{
    if (!keys->expires_ms)
        return keys->id ? REREAD_MS : ANONYMOUS_MS;
    int64_t left = keys->expires_ms - now;
    if (left > 2 * (int64_t)RENEW_BEFORE_MS)
        return left - RENEW_BEFORE_MS;
    return left > 0 ? left / 2 : RETRY_MS; /* This machine's clock may be wrong. */
}

static bool are_usable(const struct aws_credentials *credentials)
{
    int64_t expires_ms = credentials->keys.expires_ms;
    return credentials->has_keys && (!expires_ms || clock_wall_ms() < expires_ms);
}

/* Called with the lock, which it gives up meanwhile. False only if the caller was cancelled. */
static bool renew(struct aws_credentials *credentials, const struct wait_limit *wait)
{
    AUTO(arena) arena = {0};
    struct aws_keys keys;
    struct error why = {0};
    /* A pace may make a look-up, which would wait for these very keys. */
    struct wait_limit unpaced = *wait;
    unpaced.pace = NULL;
    credentials->renewing = true;
    pthread_mutex_unlock(&credentials->lock);
    bool got =
        aws_sources_ask(credentials->client, credentials->env, &unpaced, &arena, &keys, &why);
    pthread_mutex_lock(&credentials->lock);
    credentials->renewing = false;
    pthread_cond_broadcast(&credentials->renewed);
    if (why.code == ERR_CANCELLED)
        return false;
    /* A metadata service that misses one answer does not make a writer anonymous. */
    if (got && !keys.id && credentials->keys.expires_ms)
        got = FAIL(&why, ERR_UNAVAILABLE, "%s gives no more credentials", credentials->keys.source);
    int64_t now = clock_wall_ms();
    credentials->failure = why;
    credentials->renew_ms = now + (got ? time_to_keep(&keys, now) : RETRY_MS);
    if (got) {
        arena_release(&credentials->arena);
        credentials->keys = keys_copy(&credentials->arena, &keys);
        credentials->has_keys = true;
    }
    return true;
}

bool aws_credentials_get(struct aws_credentials *credentials, const struct wait_limit *wait,
                         struct arena *arena, struct aws_keys *keys, struct error *err)
{
    HOLD(&credentials->lock);
    bool goes_on = true;
    while (goes_on && credentials->renewing && !are_usable(credentials)) {
        sync_wait_until(&credentials->renewed, &credentials->lock, clock_steady_ms() + POLL_MS);
        goes_on = !wait_is_cancelled(wait);
    }
    if (goes_on && !credentials->renewing && clock_wall_ms() >= credentials->renew_ms)
        goes_on = renew(credentials, wait);
    if (!goes_on)
        return FAIL(err, ERR_CANCELLED, "the request was cancelled");
    if (credentials->failure.code && !are_usable(credentials))
        return FAIL(err, credentials->failure.code, "%s", credentials->failure.message);
    *keys = keys_copy(arena, &credentials->keys);
    return true;
}

void aws_credentials_doubt(struct aws_credentials *credentials, const struct aws_keys *keys)
{
    HOLD(&credentials->lock);
    if (!text_equal(keys->id, credentials->keys.id) ||
        !text_equal(keys->token, credentials->keys.token))
        return;
    /* Keys that are simply wrong must not make every request ask their source again. */
    int64_t now = clock_wall_ms();
    if (now < credentials->doubted_ms + RETRY_MS)
        return;
    credentials->doubted_ms = now;
    credentials->renew_ms = 0;
    credentials->has_keys = false;
}

void aws_credentials_release(struct aws_credentials *credentials)
{
    arena_release(&credentials->arena);
}
