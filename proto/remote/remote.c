/* What all kinds of remote share. Each function here wraps one member of the kind's table. */
#include "proto/remote/kind.h"

#include "common/clock.h"
#include "common/proxy.h"
#include "common/sync.h"
#include "common/text.h"
#include "common/url.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    PAUSE_FACTOR = 20,
    MIN_PAUSE_MS = 250,
    MAX_PAUSE_MS = 60 * 1000,
    FEATURES_KEPT_MS = 5 * 60 * 1000,
};

struct remote {
    const struct remote_kind *kind;
    void *state;
    char *name; /* For errors: the URL, and any proxy. */
    bool balanced;
    atomic_bool is_cubby;
    struct existence_cache existing;

    pthread_mutex_t lock;
    struct remote_features features;
    int64_t features_until_ms;
    int64_t skip_until_ms; /* 0 while the remote is well. */
    struct error skip_cause;
};

const struct remote_scheme *remote_scheme_of(const char *url, struct error *err)
{
    AUTO(buf) forms = {0};
    for (const struct remote_scheme *scheme = remote_schemes; scheme->kind; scheme++) {
        if (text_starts(url, scheme->prefix))
            return scheme;
        buf_printf(&forms, "%s%s%s", forms.size ? " or " : "", scheme->prefix, scheme->rest);
    }
    error_set(err, ERR_INVALID, "'%s' is not %s", url, buf_text(&forms));
    return NULL;
}

struct remote *remote_open(const struct remote_config *config, struct error *err)
{
    const struct remote_scheme *scheme = remote_scheme_of(config->url, err);
    const struct remote_kind *kind = scheme ? scheme->kind : NULL;
    void *state = kind ? kind->open(config, err) : NULL;
    if (!state)
        return NULL;
    struct remote *remote = xmalloc(sizeof *remote);
    AUTO(arena) arena = {0};
    const char *url = url_shown(&arena, config->url);
    char *name = config->proxy
                     ? xprintf("%s through the proxy %s", url, proxy_address(&arena, config->proxy))
                     : xstrdup(url);
    *remote = (struct remote){kind, state, name, .balanced = config->balanced};
    return remote;
}

void remote_close(struct remote *remote)
{
    if (!remote)
        return;
    remote->kind->close(remote->state);
    existence_cache_clear(&remote->existing);
    free(remote->name);
    free(remote);
}

void remote_reset(struct remote *remote)
{
    HOLD(&remote->lock);
    remote->features_until_ms = remote->skip_until_ms = 0;
}

/* Every call of a member lies between begin() and end(). */
static bool begin(struct remote_op *op, struct remote *remote, const struct wait_limit *wait,
                  struct arena *arena, struct error *err)
{
    int64_t now = clock_steady_ms();
    *op = (struct remote_op){remote, remote->state, wait, arena, now, {0}};
    HOLD(&remote->lock);
    if (now < remote->skip_until_ms)
        return FAIL(err, ERR_UNAVAILABLE, "%s; it is skipped for now", remote->skip_cause.message);
    /* This call finds out whether the remote is back. The others still skip it. */
    if (remote->skip_until_ms)
        remote->skip_until_ms = now + wait->timeout_ms;
    return true;
}

static bool end(struct remote_op *op, bool succeeded, struct error *err)
{
    struct remote *remote = op->remote;
    if (!succeeded) {
        error_prefix(&op->err, "%s", remote->name);
        error_set(err, op->err.code, "%s", op->err.message);
    }
    HOLD(&remote->lock);
    /* Among balanced nodes, the kind itself steers around the one that failed. */
    if (!succeeded && op->err.code == ERR_UNAVAILABLE && !remote->balanced) {
        int64_t now = clock_steady_ms(), pause = (now - op->sent_ms) * PAUSE_FACTOR + MIN_PAUSE_MS;
        remote->skip_until_ms = now + (pause < MAX_PAUSE_MS ? pause : MAX_PAUSE_MS);
        remote->skip_cause = op->err;
        remote->features_until_ms = 0;
        existence_cache_clear(&remote->existing); /* It may come back with another store. */
    } else if (succeeded || op->err.code != ERR_CANCELLED) {
        remote->skip_until_ms = 0;
    }
    return succeeded;
}

static void *end_with(struct remote_op *op, void *reply, struct error *err)
{
    return end(op, reply, err) ? reply : NULL;
}

static bool offers(const struct remote *remote, bool has_member, const char *what,
                   struct error *err)
{
    return has_member ||
           FAIL(err, ERR_UNSUPPORTED, "%s: this kind of remote has no %s", remote->name, what);
}

static bool kept_features(struct remote *remote, struct remote_features *features)
{
    HOLD(&remote->lock);
    *features = remote->features;
    return clock_steady_ms() < remote->features_until_ms;
}

bool remote_op_features(struct remote_op *op, struct remote_features *features)
{
    struct remote *remote = op->remote;
    if (kept_features(remote, features))
        return true;
    *features = (struct remote_features){0};
    if (!remote->kind->features(op, features))
        return false;
    HOLD(&remote->lock);
    remote->features = *features;
    remote->features_until_ms = clock_steady_ms() + FEATURES_KEPT_MS;
    return true;
}

bool remote_features(struct remote *remote, const struct wait_limit *wait,
                     struct remote_features *features, struct error *err)
{
    struct remote_op op;
    return kept_features(remote, features) || (begin(&op, remote, wait, NULL, err) &&
                                               end(&op, remote_op_features(&op, features), err));
}

Reapi__ActionResult *remote_get_entry(struct remote *remote, const struct wait_limit *wait,
                                      const struct digest *action, const char *const *inline_paths,
                                      struct arena *arena, struct error *err)
{
    struct remote_op op;
    if (!offers(remote, remote->kind->get_entry, "action cache", err) ||
        !begin(&op, remote, wait, arena, err))
        return NULL;
    return end_with(&op, remote->kind->get_entry(&op, action, inline_paths), err);
}

bool remote_put_entry(struct remote *remote, const struct wait_limit *wait,
                      const struct digest *action, const Reapi__ActionResult *result,
                      struct error *err)
{
    struct remote_op op;
    return offers(remote, remote->kind->put_entry, "action cache", err) &&
           begin(&op, remote, wait, NULL, err) &&
           end(&op, remote->kind->put_entry(&op, action, result), err);
}

bool remote_find_missing(struct remote *remote, const struct wait_limit *wait,
                         const struct digests *blobs, struct arena *arena, struct digests *missing,
                         struct error *err)
{
    struct remote_op op;
    struct digests answer = {0};
    *missing = (struct digests){0};
    if (blobs->count && !(offers(remote, remote->kind->find_missing, "workers", err) &&
                          begin(&op, remote, wait, arena, err) &&
                          end(&op, remote->kind->find_missing(&op, blobs, &answer), err)))
        return false;
    /* A remote must not be able to ask for a blob that it was not offered. */
    digests_unique(&answer);
    EACH (blob, blobs)
        if (digests_have(&answer, blob))
            PUSH(arena, missing, *blob);
        else
            existence_cache_add(&remote->existing, blob);
    digests_unique(missing);
    return true;
}

struct existence_cache *remote_existence_cache(struct remote *remote)
{
    return &remote->existing;
}

bool remote_guess_missing(struct remote *remote, const struct wait_limit *wait,
                          const struct digests *blobs, struct arena *arena, struct digests *missing,
                          struct error *err)
{
    struct digests unknown = {0};
    EACH (blob, blobs)
        if (!existence_cache_has(&remote->existing, blob))
            PUSH(arena, &unknown, *blob);
    return remote_find_missing(remote, wait, &unknown, arena, missing, err);
}

bool remote_get_blobs(struct remote *remote, const struct wait_limit *wait,
                      const struct digests *blobs, const struct blob_sink *sink, struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests sorted = {0};
    EACH (digest, blobs)
        PUSH(&arena, &sorted, *digest);
    digests_unique(&sorted);
    struct remote_op op;
    return !sorted.count || (begin(&op, remote, wait, NULL, err) &&
                             end(&op, remote->kind->get_blobs(&op, &sorted, sink), err));
}

bool remote_put_blobs(struct remote *remote, const struct wait_limit *wait,
                      const struct digests *blobs, const struct blob_source *source,
                      struct error *err)
{
    struct remote_op op;
    if (blobs->count && !(offers(remote, remote->kind->put_blobs, "workers", err) &&
                          begin(&op, remote, wait, NULL, err) &&
                          end(&op, remote->kind->put_blobs(&op, blobs, source), err)))
        return false;
    EACH (blob, blobs)
        existence_cache_add(&remote->existing, blob);
    return true;
}

bool remote_url_is_bucket(const char *url)
{
    const struct remote_scheme *scheme = remote_scheme_of(url, NULL);
    return scheme && scheme->bucket;
}

struct signed_bucket *remote_bucket(struct remote *remote)
{
    return remote && remote->kind->get_signed ? remote->state : NULL;
}

bool remote_get_signed(struct remote *remote, const struct wait_limit *wait,
                       const struct digest *action, const struct blob_sink *sink,
                       struct arena *arena, struct signed_entry *entry, struct error *err)
{
    struct remote_op op;
    return begin(&op, remote, wait, arena, err) &&
           end(&op, remote->kind->get_signed(&op, action, sink, entry), err);
}

bool remote_put_signed(struct remote *remote, const struct wait_limit *wait,
                       const struct outgoing_entry *entry, const struct blob_source *source,
                       struct error *err)
{
    struct remote_op op;
    return begin(&op, remote, wait, NULL, err) &&
           end(&op, remote->kind->put_signed(&op, entry, source), err);
}

Reapi__ExecuteResponse *remote_run_action(struct remote *remote, const struct wait_limit *wait,
                                          const struct remote_action *action, struct arena *arena,
                                          struct error *err)
{
    struct remote_op op;
    if (!offers(remote, remote->kind->run_action, "workers", err) ||
        !begin(&op, remote, wait, arena, err))
        return NULL;
    return end_with(&op, remote->kind->run_action(&op, action), err);
}

Cubby__SyncResponse *remote_read_decisions(struct remote *remote, const struct wait_limit *wait,
                                           Cubby__SyncRequest *request, struct arena *arena,
                                           struct error *err)
{
    struct remote_op op;
    if (!offers(remote, remote->kind->read_decisions, "decisions", err) ||
        !begin(&op, remote, wait, arena, err))
        return NULL;
    Cubby__SyncResponse *reply = remote->kind->read_decisions(&op, request);
    if (reply && remote->kind->put_patches)
        remote->is_cubby = true;
    return end_with(&op, reply, err);
}

bool remote_is_cubby(struct remote *remote)
{
    return remote->is_cubby;
}

Cubby__DisputeResponse *remote_report_wrong(struct remote *remote, const struct wait_limit *wait,
                                            Cubby__DisputeRequest *request, struct arena *arena,
                                            struct error *err)
{
    struct remote_op op;
    if (!offers(remote, remote->kind->report_wrong, "reports", err) ||
        !begin(&op, remote, wait, arena, err))
        return NULL;
    return end_with(&op, remote->kind->report_wrong(&op, request), err);
}

Cubby__PatchResponse *remote_put_patches(struct remote *remote, const struct wait_limit *wait,
                                         Cubby__PatchRequest *request, struct arena *arena,
                                         struct error *err)
{
    struct remote_op op;
    if (!offers(remote, remote->kind->put_patches, "patches", err) ||
        !begin(&op, remote, wait, arena, err))
        return NULL;
    return end_with(&op, remote->kind->put_patches(&op, request), err);
}

void *remote_call(struct remote *remote, const struct rpc_unary *call,
                  const struct wait_limit *wait, struct arena *arena, struct error *err)
{
    struct remote_op op;
    if (!offers(remote, remote->kind->call, "server to ask", err) ||
        !begin(&op, remote, wait, arena, err))
        return NULL;
    return end_with(&op, remote->kind->call(&op, call), err);
}
