/* The service Execution. */
#include "server/reapi/request.h"

#include "common/clock.h"
#include "common/random.h"
#include "proto/wire/methods.h"

#define STAGE(name) REAPI__EXECUTE_OPERATION_METADATA__STAGE__##name

enum {
    POLL_MS = 200,
    /* Repeating the state tells the client that the server lives, and keeps proxies from idling. */
    HEARTBEAT_MS = 1000,
};

static Google__Operation *describe(struct arena *arena, const struct progress *progress)
{
    Reapi__ExecuteOperationMetadata metadata = REAPI__EXECUTE_OPERATION_METADATA__INIT;
    metadata.stage = progress->stage;
    metadata.action_digest = reapi_digest_of(arena, &progress->action);
    Google__Operation *operation = message_new(arena, &google__operation__descriptor);
    operation->name = arena_strdup(arena, progress->name);
    operation->metadata =
        rpc_any_new(arena, REAPI_PACKAGE "ExecuteOperationMetadata", &metadata.base);
    operation->done = progress->stage == STAGE(COMPLETED);
    if (operation->done) {
        Reapi__ExecuteResponse empty = REAPI__EXECUTE_RESPONSE__INIT;
        struct bytes packed = progress->response;
        operation->response = rpc_any_new(arena, REAPI_PACKAGE "ExecuteResponse", &empty.base);
        operation->response->value =
            field_of((struct bytes){arena_copy(arena, packed.data, packed.size), packed.size});
    }
    return operation;
}

static bool follow(struct request *request, struct operation *operation, struct error *err)
{
    Reapi__ExecuteOperationMetadata__Stage sent = STAGE(UNKNOWN);
    for (int64_t sent_ms = 0; !rpc_call_cancelled(request->call);) {
        struct progress progress = operation_progress(operation, sent, POLL_MS);
        if (progress.stage == STAGE(COMPLETED)) {
            request->reply = &describe(request->arena, &progress)->base;
            return true;
        }
        if (progress.stage == sent && clock_steady_ms() - sent_ms < HEARTBEAT_MS)
            continue;
        AUTO(arena) scratch = {0};
        if (!rpc_call_send(request->call, &describe(&scratch, &progress)->base, err))
            return false;
        sent = progress.stage;
        sent_ms = clock_steady_ms();
    }
    return FAIL(err, ERR_CANCELLED, "the client has left");
}

static bool answer_at_once(struct request *request, const struct job *job,
                           const Reapi__ExecuteResponse *response)
{
    struct arena *arena = request->arena;
    struct progress progress = {arena_printf(arena, "operations/%s", random_uuid(arena)), job->ns,
                                job->digest, STAGE(COMPLETED),
                                message_bytes(arena, &response->base)};
    request->reply = &describe(arena, &progress)->base;
    return true;
}

/* Answers from the cache, or with what is missing. Otherwise checks that the job can run. */
static bool prepare(struct request *request, struct job *job, struct error *err)
{
    const struct worker *worker = request->service->executor->worker;
    const Reapi__ExecuteResponse *known = executor_cached_response(job);
    if (known)
        return answer_at_once(request, job, known);
    if (!job_load(job, request->service->settings->action_timeout, err))
        return job->missing.count && answer_at_once(request, job, job_failure(job, err));
    return !worker || worker_accepts(worker, job, err);
}

bool handle_execute(struct request *request, struct error *err)
{
    const Reapi__ExecuteRequest *message = request->message;
    struct executor *executor = request->service->executor;
    struct digest action;
    if (!executor_check(executor, err) || !reapi_digest_read(message->action_digest, &action, err))
        return false;
    struct job *job = job_new(request->ns, &action);
    job->trust = request->trust;
    job->caller = arena_strdup(&job->arena, request->caller.name);
    job->oidc = identity_copy(&job->arena, &request->caller).oidc;
    job->for_contributor = request->caller.role < ROLE_TRUSTED;
    job->peer = arena_strdup(&job->arena, rpc_call_peer(request->call));
    const char *host = rpc_call_header(request->call, HOST_HEADER);
    job->host = host ? arena_strdup(&job->arena, host) : NULL;
    job->skip_cache = message->skip_cache_lookup;
    uint64_t most = request->service->settings->action_memory;
    job->expected_memory =
        message->cubby_expected_memory < most ? message->cubby_expected_memory : most;
    bool prepared = prepare(request, job, err);
    if (!prepared || request->reply) {
        job_free(job);
        return prepared;
    }
    struct operation *operation = scheduler_submit(executor->scheduler, job, err);
    if (!operation)
        return false;
    bool ended = follow(request, operation, err);
    operation_leave(operation);
    return ended;
}

bool handle_wait_execution(struct request *request, struct error *err)
{
    const Reapi__WaitExecutionRequest *message = request->message;
    struct executor *executor = request->service->executor;
    struct operation *operation = executor_check(executor, err)
                                      ? scheduler_watch(executor->scheduler, message->name, err)
                                      : NULL;
    if (!operation)
        return false;
    const struct namespace *ns = operation_progress(operation, STAGE(UNKNOWN), 0).ns;
    bool ended = request_enter(request, bytes_of(ns->name), err) && follow(request, operation, err);
    operation_leave(operation);
    return ended;
}
