/* The kind of remote that speaks REAPI over gRPC, with the methods that a Cubby server adds. It
 * keeps to the service's capabilities. */
#include "proto/remote/reapi.h"

#include "common/clock.h"
#include "proto/oidc/sign_in.h"

#include <stdlib.h>

enum {
    LARGEST_BATCH_SIZE = 4000 << 10, /* Under gRPC's usual limit for a message. */
    /* Buildbarn names no limit, but has one, and is commonly set up with this. */
    DEFAULT_BATCH_SIZE = 2 << 20,
};

static void *open_reapi(const struct remote_config *config, struct error *err)
{
    AUTO(arena) arena = {0};
    struct rpc_target target = {
        config->url, config->balanced,      {0}, config->ca, config->certificate,
        config->key, .proxy = config->proxy};
    strings_append(&arena, &target.headers, &config->headers);
    if (config->token && *config->token)
        strings_push(&arena, &target.headers,
                     arena_printf(&arena, "authorization=Bearer %s", config->token));
    struct sign_in *sign_in = sign_in_new(config);
    target.authorize = sign_in ? sign_in_authorize : NULL;
    target.authorize_context = sign_in;
    struct rpc_channel *channel = rpc_channel_open(&target, err);
    if (!channel) {
        sign_in_free(sign_in);
        return NULL;
    }
    struct reapi *reapi = xmalloc(sizeof *reapi);
    *reapi = (struct reapi){channel, xstrdup(config->instance ? config->instance : ""),
                            .balanced = config->balanced, .sign_in = sign_in};
    return reapi;
}

static void close_reapi(void *state)
{
    struct reapi *reapi = state;
    rpc_channel_close(reapi->channel);
    sign_in_free(reapi->sign_in);
    free(reapi->instance);
    free(reapi);
}

ProtobufCBinaryData reapi_instance(const struct remote_op *op)
{
    const struct reapi *reapi = op->state;
    return field_of_text(reapi->instance);
}

void *reapi_call(struct remote_op *op, const struct rpc_unary *call, struct arena *arena)
{
    const struct reapi *reapi = op->state;
    op->sent_ms = clock_steady_ms();
    void *reply = rpc_call_unary(reapi->channel, call, op->wait, arena, &op->err);
    /* A connection that died while it was idle fails its next call at once. */
    if (!reply && op->err.code == ERR_UNAVAILABLE &&
        clock_steady_ms() - op->sent_ms < op->wait->timeout_ms / 4)
        reply = rpc_call_unary(reapi->channel, call, op->wait, arena, &op->err);
    return reply;
}

bool reapi_may_be_too_large(const struct remote_op *op)
{
    enum error_code code = op->err.code;
    return code == ERR_INVALID || code == ERR_LIMIT || code == ERR_IO || code == ERR_UNSUPPORTED ||
           code == ERR_FAILED;
}

void reapi_stream_start(struct remote_op *op, struct rpc_stream *stream, const char *method)
{
    const struct reapi *reapi = op->state;
    op->sent_ms = clock_steady_ms();
    rpc_stream_start(stream, reapi->channel, method, op->wait);
}

static void *call_method(struct remote_op *op, const struct rpc_unary *call)
{
    return reapi_call(op, call, op->arena);
}

static void *call_by_name(struct remote_op *op, const struct rpc_unary *call)
{
    const ProtobufCFieldDescriptor *instance =
        protobuf_c_message_descriptor_get_field_by_name(call->request->descriptor, "instance_name");
    if (instance)
        *(ProtobufCBinaryData *)((char *)call->request + instance->offset) = reapi_instance(op);
    return call_method(op, call);
}

static bool lists_zstd(const Reapi__Compressor *compressors, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (compressors[i] == REAPI__COMPRESSOR__ZSTD)
            return true;
    return false;
}

static bool read_features(struct remote_op *op, struct remote_features *features)
{
    AUTO(arena) arena = {0};
    Reapi__GetCapabilitiesRequest request = REAPI__GET_CAPABILITIES_REQUEST__INIT;
    request.instance_name = reapi_instance(op);
    struct rpc_unary call = {METHOD_CAPABILITIES, &request.base,
                             &reapi__server_capabilities__descriptor, 0};
    const Reapi__ServerCapabilities *reply = reapi_call(op, &call, &arena);
    if (!reply)
        return false;
    struct reapi *reapi = op->state;
    reapi->working_batch_size = 0;
    features->wants_actions = true;
    features->batch.size = DEFAULT_BATCH_SIZE;
    features->executes =
        reply->execution_capabilities && reply->execution_capabilities->exec_enabled;
    const Reapi__CacheCapabilities *cache = reply->cache_capabilities;
    if (!cache)
        return true;
    features->accepts_results = cache->action_cache_update_capabilities &&
                                cache->action_cache_update_capabilities->update_enabled;
    if (cache->max_batch_total_size_bytes > 0)
        features->batch.size = cache->max_batch_total_size_bytes < LARGEST_BATCH_SIZE
                                   ? (uint64_t)cache->max_batch_total_size_bytes
                                   : LARGEST_BATCH_SIZE;
    features->zstd = lists_zstd(cache->supported_compressors, cache->n_supported_compressors);
    features->batch.zstd = lists_zstd(cache->supported_batch_update_compressors,
                                      cache->n_supported_batch_update_compressors);
    bool sha256 = !cache->n_digest_functions;
    for (size_t i = 0; i < cache->n_digest_functions; i++)
        sha256 |= cache->digest_functions[i] == REAPI__DIGEST_FUNCTION__DIGEST_SHA256;
    return sha256 || FAIL(&op->err, ERR_UNSUPPORTED, "it does not name blobs by SHA-256");
}

static Reapi__ActionResult *get_entry(struct remote_op *op, const struct digest *action,
                                      const char *const *inline_paths)
{
    Reapi__GetActionResultRequest request = REAPI__GET_ACTION_RESULT_REQUEST__INIT;
    request.instance_name = reapi_instance(op);
    request.action_digest = reapi_digest_of(op->arena, action);
    for (; *inline_paths; inline_paths++)
        MESSAGE_ADD(op->arena, &request, inline_output_files, field_of_text(*inline_paths));
    struct rpc_unary call = {METHOD_GET_RESULT, &request.base, &reapi__action_result__descriptor,
                             0};
    Reapi__ActionResult *result = call_method(op, &call);
    if (result || !request.n_inline_output_files || !reapi_may_be_too_large(op))
        return result;
    /* A service should leave out what does not fit its reply, but some fail instead. */
    request.n_inline_output_files = 0;
    return call_method(op, &call);
}

static bool put_entry(struct remote_op *op, const struct digest *action,
                      const Reapi__ActionResult *result)
{
    AUTO(arena) arena = {0};
    Reapi__UpdateActionResultRequest request = REAPI__UPDATE_ACTION_RESULT_REQUEST__INIT;
    request.instance_name = reapi_instance(op);
    request.action_digest = reapi_digest_of(&arena, action);
    request.action_result = (Reapi__ActionResult *)result;
    struct rpc_unary call = {METHOD_UPDATE_RESULT, &request.base, &reapi__action_result__descriptor,
                             0};
    return reapi_call(op, &call, &arena);
}

static Cubby__SyncResponse *read_decisions(struct remote_op *op, Cubby__SyncRequest *request)
{
    request->instance_name = reapi_instance(op);
    return call_method(op, &(struct rpc_unary){TRUST_SERVICE "Sync", &request->base,
                                               &cubby__sync_response__descriptor, 0});
}

static Cubby__DisputeResponse *report_wrong(struct remote_op *op, Cubby__DisputeRequest *request)
{
    request->instance_name = reapi_instance(op);
    return call_method(op, &(struct rpc_unary){TRUST_SERVICE "Dispute", &request->base,
                                               &cubby__dispute_response__descriptor, 0});
}

static Cubby__PatchResponse *put_patches(struct remote_op *op, Cubby__PatchRequest *request)
{
    request->instance_name = reapi_instance(op);
    struct rpc_unary call = {METHOD_PATCH, &request->base, &cubby__patch_response__descriptor, 0};
    /* The server has all this to read, hash and compress, which is given time like a reply. */
    for (size_t i = 0; i < request->n_items; i++)
        call.reply_size += request->items[i]->size + request->items[i]->base_size;
    return call_method(op, &call);
}

const struct remote_kind reapi_kind = {
    .open = open_reapi,
    .close = close_reapi,
    .features = read_features,
    .get_entry = get_entry,
    .put_entry = put_entry,
    .find_missing = reapi_find_missing,
    .get_blobs = reapi_get_blobs,
    .put_blobs = reapi_put_blobs,
    .run_action = reapi_run_action,
    .read_decisions = read_decisions,
    .report_wrong = report_wrong,
    .put_patches = put_patches,
    .call = call_by_name,
};
