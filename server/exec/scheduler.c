#include "server/exec/scheduler.h"

#include "common/clock.h"
#include "common/random.h"
#include "common/sync.h"
#include "common/table.h"
#include "server/exec/fair_queue.h"

#include <stdlib.h>
#include <sys/queue.h>

#define STAGE(name) REAPI__EXECUTE_OPERATION_METADATA__STAGE__##name

enum {
    TICK_MS = 100,
    /* A client whose connection broke has this long to come back with WaitExecution. */
    ABANDONED_MS = 1000,
    RESULT_KEPT_MS = 30 * 1000,
};

struct operation {
    struct scheduler *scheduler;
    char *name, *merge_key; /* The key is NULL once no other may join. */
    const struct namespace *ns;
    struct digest action;
    struct job *job;               /* Until it has run. */
    struct fair_queue_entry entry; /* While it waits or runs. */
    TAILQ_ENTRY(operation) in_all;

    Reapi__ExecuteOperationMetadata__Stage stage;
    struct buf response;
    pthread_cond_t changed;
    bool cancelled;
    size_t watchers;
    int64_t unwatched_ms;
};

struct scheduler {
    struct scheduler_config config;
    struct thread_group threads;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    TAILQ_HEAD(, operation) all;
    struct table by_name, by_merge_key;
    struct fair_queue queue;
    size_t watchers;
    uint64_t expected_memory; /* Of the running actions. */
    bool draining, stopping;
};

static void retire(struct operation *operation)
{
    fair_queue_leave(&operation->scheduler->queue, &operation->entry);
    job_free(operation->job);
    operation->job = NULL;
}

static void stop_joining(struct operation *operation)
{
    if (operation->merge_key)
        table_remove(&operation->scheduler->by_merge_key, bytes_of(operation->merge_key));
    free_at(&operation->merge_key);
}

static void complete(struct operation *operation, const Reapi__ExecuteResponse *response)
{
    stop_joining(operation);
    message_pack(&response->base, &operation->response);
    operation->stage = STAGE(COMPLETED);
    pthread_cond_broadcast(&operation->changed);
}

void operation_complete(struct operation *operation, const Reapi__ExecuteResponse *response)
{
    HOLD(&operation->scheduler->lock);
    complete(operation, response);
}

static void fail_unstarted(struct operation *operation, const struct error *cause)
{
    complete(operation, job_failure(operation->job, cause));
    retire(operation);
}

static void cancel(struct operation *operation)
{
    if (operation->stage == STAGE(COMPLETED) || operation->cancelled)
        return;
    metrics_add(operation->scheduler->config.metrics, METRIC_ACTIONS_CANCELLED, 1);
    operation->job->cancelled = operation->cancelled = true;
    stop_joining(operation);
    if (operation->stage == STAGE(QUEUED))
        fail_unstarted(operation,
                       &(struct error){ERR_CANCELLED, .message = "the action was cancelled"});
}

static void run(void *context);

static void dispatch(struct scheduler *scheduler)
{
    const struct scheduler_config *config = &scheduler->config;
    for (struct operation *operation; scheduler->queue.running < config->slots &&
                                      (operation = fair_queue_next(&scheduler->queue));) {
        struct error err = {0};
        uint64_t expected = scheduler->expected_memory + operation->job->expected_memory;
        if (scheduler->queue.running && config->has_room &&
            !config->has_room(config->context, expected))
            return;
        if (!thread_group_start(&scheduler->threads, run, operation, &err)) {
            fail_unstarted(operation, &err);
            continue;
        }
        scheduler->expected_memory = expected;
        fair_queue_start(&scheduler->queue, &operation->entry);
        operation->stage = STAGE(EXECUTING);
        pthread_cond_broadcast(&operation->changed);
    }
}

static void run(void *context)
{
    struct operation *operation = context;
    struct scheduler *scheduler = operation->scheduler;
    scheduler->config.run(scheduler->config.context, operation, operation->job);
    HOLD(&scheduler->lock);
    scheduler->expected_memory -= operation->job->expected_memory;
    retire(operation);
    dispatch(scheduler);
}

static void forget(struct operation *operation)
{
    TAILQ_REMOVE(&operation->scheduler->all, operation, in_all);
    table_remove(&operation->scheduler->by_name, bytes_of(operation->name));
    buf_release(&operation->response);
    free(operation->name);
    free(operation);
}

static void tend(void *context)
{
    struct scheduler *scheduler = context;
    HOLD(&scheduler->lock);
    while (!scheduler->stopping) {
        int64_t now = clock_steady_ms();
        for (struct operation *operation = TAILQ_FIRST(&scheduler->all), *next; operation;
             operation = next) {
            next = TAILQ_NEXT(operation, in_all);
            int64_t unwatched = operation->watchers ? 0 : now - operation->unwatched_ms;
            if (unwatched > ABANDONED_MS)
                cancel(operation);
            if (unwatched > RESULT_KEPT_MS && !operation->job)
                forget(operation);
        }
        dispatch(scheduler);
        sync_wait_until(&scheduler->woken, &scheduler->lock, now + TICK_MS);
    }
}

struct scheduler *scheduler_start(const struct scheduler_config *config, struct error *err)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);
    scheduler->config = *config;
    TAILQ_INIT(&scheduler->all);
    if (!thread_group_start(&scheduler->threads, tend, scheduler, err))
        free_at(&scheduler);
    return scheduler;
}

struct scheduler_load scheduler_load(struct scheduler *scheduler)
{
    HOLD(&scheduler->lock);
    return (struct scheduler_load){scheduler->config.slots, scheduler->queue.running,
                                   scheduler->queue.waiting};
}

void scheduler_drain(struct scheduler *scheduler)
{
    HOLD(&scheduler->lock);
    scheduler->draining = true;
}

void scheduler_cancel_all(struct scheduler *scheduler)
{
    HOLD(&scheduler->lock);
    for (struct operation *operation = TAILQ_FIRST(&scheduler->all); operation;
         operation = TAILQ_NEXT(operation, in_all))
        cancel(operation);
}

void scheduler_stop(struct scheduler *scheduler)
{
    if (!scheduler)
        return;
    scheduler_cancel_all(scheduler);
    pthread_mutex_lock(&scheduler->lock);
    scheduler->stopping = true;
    pthread_cond_signal(&scheduler->woken);
    pthread_mutex_unlock(&scheduler->lock);
    thread_group_join(&scheduler->threads);
    while (!TAILQ_EMPTY(&scheduler->all))
        forget(TAILQ_FIRST(&scheduler->all));
    table_release(&scheduler->by_name);
    table_release(&scheduler->by_merge_key);
    fair_queue_release(&scheduler->queue);
    free(scheduler);
}

/* Each watcher holds one of the server's calls, and must not crowd out the cache's. */
static bool may_watch(const struct scheduler *scheduler, struct error *err)
{
    return scheduler->watchers < scheduler->config.max_watchers ||
           FAIL(err, ERR_LIMIT, "%zu clients are waiting for actions already (max_calls)",
                scheduler->watchers);
}

static struct operation *watch(struct operation *operation)
{
    operation->watchers++;
    operation->scheduler->watchers++;
    return operation;
}

static struct operation *enqueue(struct scheduler *scheduler, struct job *job,
                                 const char *merge_key)
{
    struct operation *operation = xcalloc(1, sizeof *operation);
    *operation = (struct operation){.scheduler = scheduler,
                                    .name = xprintf("operations/%s", random_uuid(&job->arena)),
                                    .merge_key = merge_key ? xstrdup(merge_key) : NULL,
                                    .ns = job->ns,
                                    .action = job->digest,
                                    .job = job,
                                    .stage = STAGE(QUEUED)};
    TAILQ_INSERT_TAIL(&scheduler->all, operation, in_all);
    fair_queue_join(&scheduler->queue, &operation->entry,
                    arena_printf(&job->arena, "%s %s", job->caller, job->peer), operation);
    table_put(&scheduler->by_name, bytes_of(operation->name), operation);
    if (merge_key)
        table_put(&scheduler->by_merge_key, bytes_of(operation->merge_key), operation);
    dispatch(scheduler);
    return operation;
}

struct operation *scheduler_submit(struct scheduler *scheduler, struct job *job, struct error *err)
{
    const char *merge_key = job->action->do_not_cache || job->for_audit
                                ? NULL
                                : arena_printf(&job->arena, "%s %s %d", job->ns->name,
                                               digest_hex(&job->digest).text, job->skip_cache);
    HOLD(&scheduler->lock);
    struct operation *duplicate =
        merge_key ? table_get(&scheduler->by_merge_key, bytes_of(merge_key)) : NULL;
    bool admitted = may_watch(scheduler, err) &&
                    (duplicate || !scheduler->draining ||
                     FAIL(err, ERR_UNAVAILABLE, "the server is stopping")) &&
                    (duplicate || scheduler->queue.waiting < scheduler->config.max_queue ||
                     FAIL(err, ERR_LIMIT, "the queue is full with %zu actions (max_queue)",
                          scheduler->queue.waiting));
    if (admitted && !duplicate)
        return watch(enqueue(scheduler, job, merge_key));
    job_free(job);
    metrics_add(scheduler->config.metrics,
                admitted ? METRIC_ACTIONS_MERGED : METRIC_ACTIONS_REFUSED, 1);
    return admitted ? watch(duplicate) : NULL;
}

struct operation *scheduler_watch(struct scheduler *scheduler, const char *name, struct error *err)
{
    HOLD(&scheduler->lock);
    struct operation *operation = table_get(&scheduler->by_name, bytes_of(name));
    /* A client that comes back too late starts again. */
    if (!operation || operation->cancelled) {
        error_set(err, ERR_NOT_FOUND, "there is no such operation");
        return NULL;
    }
    return may_watch(scheduler, err) ? watch(operation) : NULL;
}

void operation_leave(struct operation *operation)
{
    HOLD(&operation->scheduler->lock);
    operation->watchers--;
    operation->scheduler->watchers--;
    operation->unwatched_ms = clock_steady_ms();
}

struct progress operation_progress(struct operation *operation,
                                   Reapi__ExecuteOperationMetadata__Stage seen, int64_t wait_ms)
{
    pthread_mutex_t *lock = &operation->scheduler->lock;
    HOLD(lock);
    int64_t deadline = clock_steady_ms() + wait_ms;
    while (operation->stage == seen && sync_wait_until(&operation->changed, lock, deadline)) {
    }
    return (struct progress){operation->name, operation->ns, operation->action, operation->stage,
                             buf_bytes(&operation->response)};
}
