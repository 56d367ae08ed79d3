#include "server/exec/executor.h"

#include "common/clock.h"
#include "common/log.h"
#include "proto/rpc/status.h"
#include "server/exec/forward.h"
#include "server/trust/results.h"

#include <inttypes.h>
#include <string.h>

Reapi__ExecuteResponse *executor_cached_response(struct job *job)
{
    struct error miss = {0};
    struct reader reader = {job->caller, job->peer, job->host, .no_clients = true};
    Reapi__ActionResult *result =
        job->skip_cache ? NULL : results_get(job->trust, &job->digest, &reader, &job->arena, &miss);
    if (!result)
        return NULL;
    Reapi__ExecuteResponse *response =
        message_new(&job->arena, &reapi__execute_response__descriptor);
    response->result = result;
    response->cached_result = true;
    return response;
}

static bool ran_to_end(const Reapi__ExecuteResponse *response)
{
    return response->result && rpc_status_check(response->status, NULL);
}

/* Sees to it that the caller can fetch the outputs, from here or from the upstream. */
static bool keep(const struct executor *executor, struct job *job,
                 const Reapi__ExecuteResponse *response, struct error *err)
{
    struct namespace *ns = job->ns;
    struct digests blobs;
    if (!response->result)
        return true;
    if (!transfer_result_down(&ns->upstream, response->result, &job->arena, &blobs, err) ||
        (executor->backend == BACKEND_WORKERS && ns->upstream.remote &&
         !transfer_offer(&ns->upstream, &blobs, err) && !namespace_tolerates(ns, err)))
        return false;
    if (!ran_to_end(response) || response->result->exit_code || job->action->do_not_cache ||
        job->for_audit)
        return true;
    /* A run that skipped the cache may contradict the upstream's result, and would do so in this
     * server's name, whoever asked for it. A team server, which always skips its nodes' caches,
     * files their results itself. */
    struct author author = {.name = job->caller,
                            .peer = job->peer,
                            .shares = true,
                            .source = executor->backend == BACKEND_UPSTREAM ? MADE_BY_UPSTREAM
                                                                            : MADE_BY_WORKER,
                            .for_contributor = job->for_contributor,
                            .keeps_here = job->skip_cache,
                            .oidc = job->oidc};
    if (!results_put(job->trust, &job->digest, response->result, &author, err))
        LOG_WARN("result_not_kept", "action", digest_text(&job->arena, &job->digest), "cause",
                 err->message);
    return true;
}

static void account(const struct executor *executor, struct job *job,
                    const Reapi__ExecuteResponse *response, int64_t started_ns)
{
    int64_t queued_ms = (started_ns - job->queued_ns) / NS_PER_MS;
    int64_t took_ms = (clock_wall_ns() - started_ns) / NS_PER_MS;
    if (!job->cancelled && !job->missing.count)
        metrics_add(executor->metrics,
                    ran_to_end(response) ? METRIC_ACTIONS_RUN : METRIC_ACTIONS_FAILED, 1);
    metrics_add(executor->metrics, METRIC_QUEUE_MS, queued_ms > 0 ? (uint64_t)queued_ms : 0);
    metrics_add(executor->metrics, METRIC_ACTION_MS, took_ms > 0 ? (uint64_t)took_ms : 0);
    struct arena *arena = &job->arena;
    LOG_INFO("action", "namespace", job->ns->name, "action", digest_text(arena, &job->digest),
             "caller", job->caller, "outcome",
             ran_to_end(response) ? arena_printf(arena, "exit %d", response->result->exit_code)
             : response->status   ? response->status->message
                                  : "no result",
             "queued_ms", arena_printf(arena, "%" PRId64, queued_ms), "took_ms",
             arena_printf(arena, "%" PRId64, took_ms));
}

static Reapi__ExecuteResponse *run_on_backend(struct executor *executor, struct job *job,
                                              struct workspace *workspace, struct error *err)
{
    if (executor->backend == BACKEND_WORKERS)
        return worker_run(executor->worker, job, workspace, err);
    return executor->backend == BACKEND_EXECUTORS ? forward_to_executors(job, err)
                                                  : forward_upstream(job, &executor->platform, err);
}

static void run(void *context, struct operation *operation, struct job *job)
{
    struct executor *executor = context;
    /* An identical action may have ended between the caller's look-up and the submission. */
    Reapi__ExecuteResponse *response = executor_cached_response(job);
    /* Released after the answer has gone out, which need not wait for the cleaning. */
    AUTO(workspace) workspace = {0};
    if (!response) {
        int64_t started_ns = clock_wall_ns();
        struct error err = {0};
        response = run_on_backend(executor, job, &workspace, &err);
        if (!response || !keep(executor, job, response, &err))
            response = job_failure(job, &err);
        account(executor, job, response, started_ns);
    }
    operation_complete(operation, response);
}

static bool has_room(void *context, uint64_t expected_memory)
{
    const struct executor *executor = context;
    return !executor->worker || worker_has_room(executor->worker, expected_memory);
}

static bool choose_backend(struct executor *executor, const struct settings *settings,
                           struct error *err)
{
    if (!settings->workers) {
        bool forwards = settings->upstream && !remote_url_is_bucket(settings->upstream);
        executor->backend = settings->executors ? BACKEND_EXECUTORS
                            : forwards          ? BACKEND_UPSTREAM
                                                : BACKEND_NOTHING;
        return true;
    }
    if ((executor->worker = worker_open(settings, err))) {
        executor->backend = BACKEND_WORKERS;
        return true;
    }
    if (err->code != ERR_UNAVAILABLE)
        return false;
    executor->sandbox_problem = *err;
    LOG_ERROR("sandbox_unavailable", "cause", err->message, "effect", "no action will run here");
    return true;
}

bool executor_start(struct executor *executor, struct arena *arena, const struct settings *settings,
                    struct metrics *metrics, struct error *err)
{
    *executor = (struct executor){.platform = settings_list(arena, settings->upstream_platform),
                                  .metrics = metrics};
    EACH (property, &executor->platform)
        if (!strchr(*property, '=') || **property == '=')
            return FAIL(err, ERR_INVALID, "--upstream-platform: '%s' is not NAME=VALUE", *property);
    if (!choose_backend(executor, settings, err))
        return false;
    struct scheduler_config config = {
        .slots = executor->worker ? settings->workers : settings->forward_slots,
        .max_queue = settings->max_queue,
        .max_watchers = settings->max_calls - settings->max_calls / 4,
        .run = run,
        .has_room = has_room,
        .context = executor,
        .metrics = metrics,
    };
    return executor->backend == BACKEND_NOTHING ||
           (executor->scheduler = scheduler_start(&config, err));
}

void executor_release(struct executor *executor)
{
    scheduler_stop(executor->scheduler);
    worker_close(executor->worker);
    *executor = (struct executor){0};
}

const char *executor_backend_name(const struct executor *executor)
{
    static const char *const names[] = {"nothing", "workers", "executors", "upstream"};
    return names[executor->backend];
}

struct scheduler_load executor_load(struct executor *executor)
{
    return executor->scheduler ? scheduler_load(executor->scheduler) : (struct scheduler_load){0};
}

bool executor_check(const struct executor *executor, struct error *err)
{
    if (executor->sandbox_problem.code)
        return FAIL(err, ERR_UNSUPPORTED, "this server runs no actions: %s",
                    executor->sandbox_problem.message);
    return executor->backend != BACKEND_NOTHING ||
           FAIL(err, ERR_UNSUPPORTED, "this server runs no actions: it has no workers");
}
