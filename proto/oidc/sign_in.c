#include "proto/oidc/sign_in.h"

#include "common/clock.h"
#include "common/process.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/oidc/endpoint.h"
#include "proto/oidc/jwt.h"
#include "proto/wire/methods.h"

#include <cubby.pb-c.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    RETRY_MS = 2000,
    SHARED_FAILURE_MS = 100,  /* The calls that waited for a silent server do not each ask again. */
    ASK_AGAIN_MS = 60 * 1000, /* A server that has no rules may be restarted with some. */
    POLL_MS = 50,
};

/* Times are on the steady clock, so that this machine's own date does not matter. */
struct credential {
    char *token; /* NULL if the server takes none. */
    int64_t renew_ms, ends_ms;
};

struct sign_in {
    struct arena arena;
    const char *audience;
    bool may_send; /* Over this connection. */
    const char *given_token;
    const char *request_url, *request_token; /* GitHub's. */
    struct http_client *http;

    pthread_mutex_t lock;
    pthread_cond_t renewed;
    bool renewing;
    struct credential current;
    struct error failure; /* Of the latest renewal. */
};

static bool has_other_credentials(const struct remote_config *config)
{
    EACH (header, &config->headers)
        if (strncasecmp(*header, "authorization=", strlen("authorization=")) == 0)
            return true;
    return (config->token && *config->token) || config->certificate;
}

struct sign_in *sign_in_new(const struct remote_config *config)
{
    const char *url = env_get_first(&config->env, LIST("ACTIONS_ID_TOKEN_REQUEST_URL"));
    const char *token = env_get_first(&config->env, LIST("ACTIONS_ID_TOKEN_REQUEST_TOKEN"));
    bool given = config->id_token && *config->id_token;
    if (config->oidc == OIDC_OFF || has_other_credentials(config) || !(given || (url && token)))
        return NULL;
    struct sign_in *sign_in = xcalloc(1, sizeof *sign_in);
    struct arena *arena = &sign_in->arena;
    sign_in->audience = arena_strdup(arena, config->url);
    sign_in->may_send = text_starts(config->url, "grpcs://") || endpoint_is_loopback(config->url) ||
                        config->oidc == OIDC_PLAINTEXT;
    if (given) {
        sign_in->given_token = arena_strdup(arena, config->id_token);
        return sign_in;
    }
    sign_in->request_url = arena_printf(arena, "%s%caudience=%s", url, strchr(url, '?') ? '&' : '?',
                                        http_escape(arena, config->url));
    sign_in->request_token = arena_strdup(arena, token);
    sign_in->http = http_client_new(&(struct http_config){.env = config->env});
    return sign_in;
}

void sign_in_free(struct sign_in *sign_in)
{
    if (!sign_in)
        return;
    http_client_free(sign_in->http);
    free(sign_in->current.token);
    arena_release(&sign_in->arena);
    free(sign_in);
}

/* Other services, and release 0.1.0, do not know the method, or refuse any call from a stranger. */
static bool ask_server(struct rpc_channel *channel, const struct wait_limit *wait, bool *accepts,
                       struct error *err)
{
    AUTO(arena) arena = {0};
    Cubby__SignInOptionsRequest request = CUBBY__SIGN_IN_OPTIONS_REQUEST__INIT;
    struct rpc_unary call = {METHOD_SIGN_IN_OPTIONS, &request.base,
                             &cubby__sign_in_options__descriptor, 0};
    const Cubby__SignInOptions *reply = rpc_call_unary(channel, &call, wait, &arena, err);
    *accepts = reply && reply->id_tokens;
    return reply ||
           (err->code != ERR_UNAVAILABLE && err->code != ERR_CANCELLED && err->code != ERR_LIMIT);
}

static bool read_own_token(const struct sign_in *sign_in, const char *text, struct jwt *jwt,
                           struct error *err)
{
    return jwt_parse(jwt, text, err) &&
           (jwt_is_for(jwt, sign_in->audience) ||
            FAIL(err, ERR_DENIED,
                 "the ID token is for the audience '%.200s', so it was not sent to this server",
                 jwt_audience(jwt)));
}

/* It cannot be renewed, and the server says when it has expired. */
static bool take_given(const struct sign_in *sign_in, struct credential *fresh, struct error *err)
{
    AUTO(jwt) jwt = {0};
    if (!read_own_token(sign_in, sign_in->given_token, &jwt, err))
        return false;
    *fresh = (struct credential){xstrdup(sign_in->given_token), INT64_MAX, INT64_MAX};
    return true;
}

static bool ask_github(const struct sign_in *sign_in, const struct wait_limit *wait,
                       struct credential *fresh, struct error *err)
{
    int64_t asked_ms = clock_steady_ms(), issued = 0, expires = 0;
    json_auto_t *reply =
        endpoint_get(sign_in->http, sign_in->request_url, sign_in->request_token, wait, err);
    if (!reply) {
        /* Any other code would be taken for the server's answer, such as a miss. */
        if (err->code != ERR_UNAVAILABLE && err->code != ERR_CANCELLED)
            err->code = ERR_DENIED;
        return false;
    }
    AUTO(jwt) jwt = {0};
    const char *token = json_string_value(json_object_get(reply, "value"));
    if (!token)
        return FAIL(err, ERR_DENIED, "its reply has no token");
    if (!read_own_token(sign_in, token, &jwt, err))
        return false;
    if (!jwt_time(&jwt, "iat", &issued) || !jwt_time(&jwt, "exp", &expires) || expires <= issued)
        return FAIL(err, ERR_DENIED, "its token does not say for how long it is valid");
    int64_t life_ms = (expires - issued) * 1000;
    *fresh = (struct credential){xstrdup(token), asked_ms + life_ms / 2, asked_ms + life_ms};
    return true;
}

static bool get_token(const struct sign_in *sign_in, const struct wait_limit *wait,
                      struct credential *fresh, struct error *err)
{
    if (!sign_in->may_send)
        return FAIL(err, ERR_DENIED, "an ID token is not sent to another machine without TLS");
    if (sign_in->given_token)
        return take_given(sign_in, fresh, err);
    return ask_github(sign_in, wait, fresh, err) ||
           FAIL_IN(err, "cannot get an ID token from GitHub");
}

/* On failure, `fresh` says only when to try again. */
static bool obtain(const struct sign_in *sign_in, struct rpc_channel *channel,
                   const struct wait_limit *wait, struct credential *fresh, struct error *err)
{
    bool accepts = sign_in->current.token; /* Only the thread that renews changes it. */
    bool answered = accepts || ask_server(channel, wait, &accepts, err);
    if (answered && !accepts) {
        *fresh = (struct credential){NULL, clock_steady_ms() + ASK_AGAIN_MS, INT64_MAX};
        return true;
    }
    if (answered && get_token(sign_in, wait, fresh, err))
        return true;
    if (err->code != ERR_CANCELLED)
        fresh->renew_ms = clock_steady_ms() + (answered ? RETRY_MS : SHARED_FAILURE_MS);
    return false;
}

/* Lets go of the lock meanwhile. */
static void renew(struct sign_in *sign_in, struct rpc_channel *channel,
                  const struct wait_limit *wait)
{
    struct credential fresh = {0}, *current = &sign_in->current;
    struct error err = {0};
    /* Without its pacing, which may make a call that would wait for this very renewal. */
    struct wait_limit plain = {wait->timeout_ms, wait->cancelled, .context = wait->context};
    sign_in->renewing = true;
    pthread_mutex_unlock(&sign_in->lock);
    bool obtained = obtain(sign_in, channel, &plain, &fresh, &err);
    pthread_mutex_lock(&sign_in->lock);
    sign_in->renewing = false;
    sign_in->failure = obtained ? (struct error){0} : err;
    if (obtained || !current->token) {
        free(current->token);
        *current = fresh;
    }
    current->renew_ms = fresh.renew_ms;
    pthread_cond_broadcast(&sign_in->renewed);
}

static bool is_valid(const struct credential *credential)
{
    return clock_steady_ms() < credential->ends_ms;
}

/* One call renews. The others go on with the old token, and wait only if there is none. */
static bool await_renewal(struct sign_in *sign_in, const struct wait_limit *wait, struct error *err)
{
    int64_t deadline = clock_steady_ms() + 2 * wait->timeout_ms; /* The server, then GitHub. */
    while (sign_in->renewing && !is_valid(&sign_in->current)) {
        if (wait->cancelled && wait->cancelled(wait->context))
            return FAIL(err, ERR_CANCELLED, "the call was cancelled");
        if (clock_steady_ms() > deadline)
            return FAIL(err, ERR_UNAVAILABLE, "signing in with the ID token takes too long");
        sync_wait_until(&sign_in->renewed, &sign_in->lock, clock_steady_ms() + POLL_MS);
    }
    return true;
}

bool sign_in_authorize(void *context, struct rpc_channel *channel, const char *method,
                       const struct wait_limit *wait, struct buf *header, struct error *err)
{
    struct sign_in *sign_in = context;
    if (text_equal(method, METHOD_SIGN_IN_OPTIONS))
        return true;
    HOLD(&sign_in->lock);
    if (!await_renewal(sign_in, wait, err))
        return false;
    if (!sign_in->renewing && clock_steady_ms() >= sign_in->current.renew_ms)
        renew(sign_in, channel, wait);
    if (sign_in->failure.code && !is_valid(&sign_in->current))
        return FAIL(err, sign_in->failure.code, "%s", sign_in->failure.message);
    if (sign_in->current.token)
        buf_printf(header, "Bearer %s", sign_in->current.token);
    return true;
}
