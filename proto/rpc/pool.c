#include "proto/rpc/pool.h"

#include "common/clock.h"
#include "common/resources.h"

enum {
    IDLE_THREAD_MS = 10 * 1000,
    MONITOR_MS = 5,
    PERMITS_PER_CORE = 2, /* Some wait for the disk. */
    MOST_LISTENING = 4,   /* gRPC lets six threads pluck from one queue. */
};

/* The next three need the lock. */

static bool has_room(const struct pool *pool)
{
    return pool->listening < pool->most_listening && pool->listening + pool->busy < pool->permits;
}

/* Sees to it that a thread will listen. If none can be started, the monitor tries again. */
static void ensure_listener(struct pool *pool)
{
    if (pool->listening || pool->stopping)
        return;
    if (has_room(pool) && !pool->waking) {
        pool->waking =
            pool->idle || thread_group_start(&pool->threads, pool->serve, pool->context, NULL);
        pthread_cond_signal(&pool->offered);
    }
    if (pool->monitor_asleep)
        pthread_cond_signal(&pool->all_busy);
    pool->monitor_asleep = false;
}

static void count_out(struct pool *pool, struct permit permit)
{
    pool->busy -= permit.pool && permit.generation == pool->generation;
}

bool pool_await_turn(struct pool *pool, struct permit old)
{
    HOLD(&pool->lock);
    count_out(pool, old);
    int64_t deadline = clock_steady_ms() + IDLE_THREAD_MS;
    pool->idle++;
    for (bool in_time = true; in_time && !has_room(pool) && !pool->stopping;) {
        pool->waking = false;
        in_time = sync_wait_until(&pool->offered, &pool->lock, deadline);
    }
    pool->idle--;
    pool->waking = false;
    if (!has_room(pool) || pool->stopping)
        return false;
    pool->listening++;
    return true;
}

struct permit pool_begin_call(struct pool *pool)
{
    HOLD(&pool->lock);
    pool->listening--;
    pool->busy++;
    pool->calls++;
    ensure_listener(pool);
    return (struct permit){pool, pool->generation};
}

void permit_return(struct permit *permit)
{
    struct pool *pool = permit->pool;
    if (!pool)
        return;
    HOLD(&pool->lock);
    count_out(pool, *permit);
    ensure_listener(pool);
    *permit = (struct permit){0};
}

static void run_monitor(void *context)
{
    struct pool *pool = context;
    HOLD(&pool->lock);
    while (!pool->stopping) {
        uint64_t calls = pool->calls;
        int64_t deadline = clock_steady_ms() + MONITOR_MS;
        while (!pool->stopping && sync_wait_until(&pool->all_busy, &pool->lock, deadline)) {
        }
        if (pool->calls != calls || pool->stopping)
            continue;
        if (pool->listening) {
            pool->monitor_asleep = true;
            pthread_cond_wait(&pool->all_busy, &pool->lock);
        } else {
            pool->generation++;
            pool->busy = 0;
            ensure_listener(pool);
        }
    }
}

bool pool_start(struct pool *pool, void (*serve)(void *), void *context, struct error *err)
{
    size_t cores = resources_available().cores;
    pool->permits = cores * PERMITS_PER_CORE;
    pool->most_listening = cores < MOST_LISTENING ? cores : MOST_LISTENING;
    pool->serve = serve;
    pool->context = context;
    return thread_group_start(&pool->threads, serve, context, err) &&
           thread_group_start(&pool->threads, run_monitor, pool, err);
}

void pool_stop(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->offered);
    pthread_cond_signal(&pool->all_busy);
    pthread_mutex_unlock(&pool->lock);
    thread_group_join(&pool->threads);
}
