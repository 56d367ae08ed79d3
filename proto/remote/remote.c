/* The connection, its health, capabilities, and the calls that need one message each way. */
#include "proto/remote/private.h"

#include "common/clock.h"
#include "common/random.h"
#include "common/sync.h"

#include <stdlib.h>

enum {
    PAUSE_FACTOR = 20,
    MIN_PAUSE_MS = 250,
    MAX_PAUSE_MS = 60 * 1000,
    FEATURES_KEPT_MS = 5 * 60 * 1000,
    DEFAULT_BATCH_SIZE = 4000 << 10, /* Under gRPC's usual limit for a message. */
    DIGESTS_PER_QUERY = 8192,
};

struct remote *remote_open(const struct remote_config *config, struct error *err)
{
    struct remote *remote = xcalloc(1, sizeof *remote);
    struct arena *arena = &remote->arena;
    remote->url = arena_strdup(arena, config->target.url);
    remote->instance = arena_strdup(arena, config->instance ? config->instance : "");
    remote->balanced = config->target.balanced;
    remote->plain_downloads = config->plain_downloads;

    AUTO(arena) scratch = {0};
    struct rpc_target target = config->target;
    target.headers = (struct strings){0};
    strings_append(&scratch, &target.headers, &config->target.headers);
    if (config->token && *config->token)
        strings_push(&scratch, &target.headers,
                     arena_printf(&scratch, "authorization=Bearer %s", config->token));
    if ((remote->channel = rpc_channel_open(&target, err)))
        return remote;
    remote_close(remote);
    return NULL;
}

void remote_close(struct remote *remote)
{
    if (!remote)
        return;
    rpc_channel_close(remote->channel);
    arena_release(&remote->arena);
    free(remote->sightings);
    free(remote);
}

const char *remote_instance(const struct remote *remote)
{
    return remote->instance;
}

void remote_reset(struct remote *remote)
{
    HOLD(&remote->lock);
    remote->features_until_ms = remote->skip_until_ms = 0;
}

bool remote_begin(struct remote *remote, const struct rpc_wait *wait, struct error *err)
{
    HOLD(&remote->lock);
    if (!remote->skip_until_ms)
        return true;
    if (clock_steady_ms() < remote->skip_until_ms)
        return FAIL(err, ERR_UNAVAILABLE, "%s; it is skipped for now", remote->skip_cause.message);
    /* This call finds out whether the service is back. The others still skip it. */
    remote->skip_until_ms = clock_steady_ms() + wait->timeout_ms;
    return true;
}

bool remote_end(struct remote *remote, int64_t started_ms, bool succeeded, struct error *cause,
                struct error *err)
{
    if (!succeeded) {
        error_prefix(cause, "%s", remote->url);
        error_set(err, cause->code, "%s", cause->message);
    }
    HOLD(&remote->lock);
    /* Among balanced nodes, gRPC itself steers around the one that failed. */
    if (!succeeded && cause->code == ERR_UNAVAILABLE && !remote->balanced) {
        int64_t now = clock_steady_ms(), pause = (now - started_ms) * PAUSE_FACTOR + MIN_PAUSE_MS;
        remote->skip_until_ms = now + (pause < MAX_PAUSE_MS ? pause : MAX_PAUSE_MS);
        remote->skip_cause = *cause;
        remote->features_until_ms = 0;
        free_at(&remote->sightings); /* It may come back with another store. */
    } else if (succeeded || cause->code != ERR_CANCELLED) {
        remote->skip_until_ms = 0;
    }
    return succeeded;
}

void *remote_call(struct remote *remote, const struct rpc_unary *call, const struct rpc_wait *wait,
                  struct arena *arena, struct error *err)
{
    if (!remote_begin(remote, wait, err))
        return NULL;
    int64_t started = clock_steady_ms();
    struct error cause = {0};
    void *reply = rpc_call_unary(remote->channel, call, wait, arena, &cause);
    /* A connection that died while it was idle fails its next call at once. */
    if (!reply && cause.code == ERR_UNAVAILABLE &&
        clock_steady_ms() - started < wait->timeout_ms / 4)
        reply = rpc_call_unary(remote->channel, call, wait, arena, &cause);
    remote_end(remote, started, reply, &cause, err);
    return reply;
}

static bool lists_zstd(const Reapi__Compressor *compressors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (compressors[i] == REAPI__COMPRESSOR__ZSTD)
            return true;
    return false;
}

static bool read_features(const struct remote *remote, const Reapi__ServerCapabilities *reply,
                          struct remote_features *features, struct error *err)
{
    *features = (struct remote_features){.batch_size = DEFAULT_BATCH_SIZE};
    features->executes =
        reply->execution_capabilities && reply->execution_capabilities->exec_enabled;
    const Reapi__CacheCapabilities *cache = reply->cache_capabilities;
    if (!cache)
        return true;
    bool sha256 = !cache->n_digest_functions;
    for (size_t i = 0; i < cache->n_digest_functions; i++)
        sha256 |= cache->digest_functions[i] == REAPI__DIGEST_FUNCTION__DIGEST_SHA256;
    if (!sha256)
        return FAIL(err, ERR_UNSUPPORTED, "%s does not name blobs by SHA-256", remote->url);
    features->accepts_results = cache->action_cache_update_capabilities &&
                                cache->action_cache_update_capabilities->update_enabled;
    if (cache->max_batch_total_size_bytes > 0 &&
        cache->max_batch_total_size_bytes < DEFAULT_BATCH_SIZE)
        features->batch_size = (uint64_t)cache->max_batch_total_size_bytes;
    features->zstd_streams =
        lists_zstd(cache->supported_compressors, cache->n_supported_compressors);
    features->zstd_batches = lists_zstd(cache->supported_batch_update_compressors,
                                        cache->n_supported_batch_update_compressors);
    return true;
}

bool remote_features(struct remote *remote, const struct rpc_wait *wait,
                     struct remote_features *features, struct error *err)
{
    {
        HOLD(&remote->lock);
        *features = remote->features;
        if (clock_steady_ms() < remote->features_until_ms)
            return true;
    }
    AUTO(arena) arena = {0};
    Reapi__GetCapabilitiesRequest request = REAPI__GET_CAPABILITIES_REQUEST__INIT;
    request.instance_name = field_of_text(remote->instance);
    struct rpc_unary call = {METHOD_CAPABILITIES, &request.base,
                             &reapi__server_capabilities__descriptor, 0};
    const Reapi__ServerCapabilities *reply = remote_call(remote, &call, wait, &arena, err);
    if (!reply || !read_features(remote, reply, features, err))
        return false;
    HOLD(&remote->lock);
    remote->features = *features;
    remote->features_until_ms = clock_steady_ms() + FEATURES_KEPT_MS;
    return true;
}

Reapi__ActionResult *remote_get_result(struct remote *remote, const struct rpc_wait *wait,
                                       const struct digest *action, const char *const *inline_paths,
                                       struct arena *arena, struct error *err)
{
    Reapi__GetActionResultRequest request = REAPI__GET_ACTION_RESULT_REQUEST__INIT;
    request.instance_name = field_of_text(remote->instance);
    request.action_digest = reapi_digest_of(arena, action);
    for (; *inline_paths; inline_paths++)
        MESSAGE_ADD(arena, &request, inline_output_files, field_of_text(*inline_paths));
    struct rpc_unary call = {METHOD_GET_RESULT, &request.base, &reapi__action_result__descriptor,
                             0};
    return remote_call(remote, &call, wait, arena, err);
}

bool remote_put_result(struct remote *remote, const struct rpc_wait *wait,
                       const struct digest *action, const Reapi__ActionResult *result,
                       struct error *err)
{
    AUTO(arena) arena = {0};
    Reapi__UpdateActionResultRequest request = REAPI__UPDATE_ACTION_RESULT_REQUEST__INIT;
    request.instance_name = field_of_text(remote->instance);
    request.action_digest = reapi_digest_of(&arena, action);
    request.action_result = (Reapi__ActionResult *)result;
    struct rpc_unary call = {METHOD_UPDATE_RESULT, &request.base, &reapi__action_result__descriptor,
                             0};
    return remote_call(remote, &call, wait, &arena, err);
}

bool remote_find_missing(struct remote *remote, const struct rpc_wait *wait,
                         const struct digests *blobs, struct arena *arena, struct digests *missing,
                         struct error *err)
{
    *missing = (struct digests){0};
    for (size_t next = 0; next < blobs->count;) {
        AUTO(arena) scratch = {0};
        Reapi__FindMissingBlobsRequest request = REAPI__FIND_MISSING_BLOBS_REQUEST__INIT;
        request.instance_name = field_of_text(remote->instance);
        for (; next < blobs->count && request.n_blob_digests < DIGESTS_PER_QUERY; next++)
            MESSAGE_ADD(&scratch, &request, blob_digests,
                        reapi_digest_of(&scratch, &blobs->items[next]));
        struct rpc_unary call = {METHOD_FIND_MISSING, &request.base,
                                 &reapi__find_missing_blobs_response__descriptor, 0};
        const Reapi__FindMissingBlobsResponse *reply =
            remote_call(remote, &call, wait, &scratch, err);
        if (!reply)
            return false;
        for (size_t i = 0; i < reply->n_missing_blob_digests; i++) {
            struct digest digest;
            if (!reapi_digest_read(reply->missing_blob_digests[i], &digest, err))
                return false;
            PUSH(arena, missing, digest);
        }
    }
    /* A service must not be able to ask for a blob that it was not offered. */
    digests_unique(missing);
    struct digests offered = {0};
    EACH (digest, blobs)
        if (digests_have(missing, digest))
            PUSH(arena, &offered, *digest);
    digests_unique(&offered);
    *missing = offered;
    return true;
}

const char *remote_resource(const struct remote *remote, struct arena *arena,
                            const struct digest *digest, bool zstd, bool upload)
{
    return arena_printf(arena, "%s%s%s%s/%s", remote->instance, *remote->instance ? "/" : "",
                        upload ? arena_printf(arena, "uploads/%s/", random_uuid(arena)) : "",
                        zstd ? "compressed-blobs/zstd" : "blobs", digest_text(arena, digest));
}

bool remote_group(const struct digests *blobs, uint64_t batch_size, remote_group_fn *handle,
                  void *context, struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests batch = {0};
    uint64_t used = 0;
    EACH (digest, blobs) {
        /* Data that does not compress grows a little. */
        uint64_t cost = digest->size + digest->size / 128 + REMOTE_BATCH_ITEM_COST;
        if (cost > batch_size) {
            struct digests alone = digests_one(digest);
            if (!handle(context, &alone, false, err))
                return false;
            continue;
        }
        if (used + cost > batch_size) {
            if (!handle(context, &batch, true, err))
                return false;
            batch.count = used = 0;
        }
        PUSH(&arena, &batch, *digest);
        used += cost;
    }
    return !batch.count || handle(context, &batch, true, err);
}
