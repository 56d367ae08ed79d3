/* What the server says about itself: capabilities, status and health. */
#include "server/reapi/request.h"

#include "common/clock.h"

#include <cubby.pb-c.h>

#define HEALTH(name) GOOGLE__HEALTH_CHECK_RESPONSE__STATE__##name

enum {
    WATCH_POLL_MS = 100
};

static Reapi__Version *version(struct arena *arena, int minor)
{
    Reapi__Version *message = message_new(arena, &reapi__version__descriptor);
    message->major = 2;
    message->minor = minor;
    return message;
}

static bool executes(struct request *request)
{
    const struct transfer *upstream = &request->ns->upstream;
    struct remote_features features;
    if (request->service->executor->backend != BACKEND_UPSTREAM)
        return executor_check(request->service->executor, NULL);
    /* An upstream that is away may be back by the time of the first action. */
    return !remote_features(upstream->remote, &upstream->wait, &features, NULL) ||
           features.executes;
}

bool handle_capabilities(struct request *request, struct error *err)
{
    (void)err;
    struct arena *arena = request->arena;
    bool writes = request->caller.role >= ROLE_CONTRIBUTOR;
    Reapi__ServerCapabilities *reply =
        request_reply(request, &reapi__server_capabilities__descriptor);
    reply->low_api_version = version(arena, 0);
    reply->high_api_version = version(arena, 3);

    Reapi__CacheCapabilities *cache = reply->cache_capabilities =
        message_new(arena, &reapi__cache_capabilities__descriptor);
    MESSAGE_ADD(arena, cache, digest_functions, REAPI__DIGEST_FUNCTION__DIGEST_SHA256);
    MESSAGE_ADD(arena, cache, supported_compressors, REAPI__COMPRESSOR__ZSTD);
    MESSAGE_ADD(arena, cache, supported_batch_update_compressors, REAPI__COMPRESSOR__ZSTD);
    cache->action_cache_update_capabilities =
        message_new(arena, &reapi__cache_capabilities__updates__descriptor);
    cache->action_cache_update_capabilities->update_enabled = writes;
    cache->max_batch_total_size_bytes = MAX_BATCH_SIZE;
    cache->max_cas_blob_size_bytes = (int64_t)request->service->settings->max_blob_size;
    cache->symlink_absolute_path_strategy = REAPI__CACHE_CAPABILITIES__ABSOLUTE_LINKS__DISALLOWED;

    Reapi__ExecutionCapabilities *execution = reply->execution_capabilities =
        message_new(arena, &reapi__execution_capabilities__descriptor);
    execution->digest_function = REAPI__DIGEST_FUNCTION__DIGEST_SHA256;
    MESSAGE_ADD(arena, execution, digest_functions, REAPI__DIGEST_FUNCTION__DIGEST_SHA256);
    execution->exec_enabled = writes && executes(request);
    return true;
}

bool handle_status(struct request *request, struct error *err)
{
    (void)err;
    struct executor *executor = request->service->executor;
    struct store_usage usage = store_usage(request->ns->store);
    struct scheduler_load load = executor_load(executor);
    Cubby__StatusResponse *reply = request_reply(request, &cubby__status_response__descriptor);
    reply->caller = (char *)request->caller.name;
    reply->role = (char *)role_name(request->caller.role);
    reply->namespace_name = (char *)request->ns->name;
    if (request->caller.role == ROLE_ANONYMOUS)
        return true;
    reply->version = CUBBY_VERSION;
    reply->size = usage.size;
    reply->max_size = usage.max_size;
    reply->entries = usage.entries;
    reply->runs_actions_on = (char *)executor_backend_name(executor);
    reply->slots = load.slots;
    reply->running = load.running;
    reply->queued = load.queued;
    reply->sandbox_problem = executor->sandbox_problem.message;
    if (executor->worker) {
        reply->gpus = (char **)worker_gpus(executor->worker)->items;
        reply->n_gpus = worker_gpus(executor->worker)->count;
    }
    return true;
}

bool handle_sign_in_options(struct request *request, struct error *err)
{
    (void)err;
    Cubby__SignInOptions *reply = request_reply(request, &cubby__sign_in_options__descriptor);
    reply->id_tokens = request->service->settings->oidc_rules != NULL;
    return true;
}

static Google__HealthCheckResponse__State health(const struct request *request)
{
    const Google__HealthCheckRequest *message = request->message;
    if (*message->service)
        return HEALTH(SERVICE_UNKNOWN);
    return service_is_healthy(request->service, NULL) ? HEALTH(SERVING) : HEALTH(NOT_SERVING);
}

bool handle_health_check(struct request *request, struct error *err)
{
    Google__HealthCheckResponse *reply =
        request_reply(request, &google__health_check_response__descriptor);
    reply->status = health(request);
    return reply->status != HEALTH(SERVICE_UNKNOWN) ||
           FAIL(err, ERR_NOT_FOUND, "health is reported for the empty service name only");
}

bool handle_health_watch(struct request *request, struct error *err)
{
    Google__HealthCheckResponse update = GOOGLE__HEALTH_CHECK_RESPONSE__INIT;
    while (!rpc_call_cancelled(request->call)) {
        bool draining = request->service->draining;
        if (update.status != health(request)) {
            update.status = health(request);
            if (!rpc_call_send(request->call, &update.base, err))
                return false;
        }
        if (draining)
            return true;
        clock_sleep_ms(WATCH_POLL_MS);
    }
    return FAIL(err, ERR_CANCELLED, "the client has left");
}
