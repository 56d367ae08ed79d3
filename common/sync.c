#include "common/sync.h"

#include "common/clock.h"

#include <errno.h>
#include <stdlib.h>

pthread_mutex_t *sync_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

void sync_unlock_at(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

bool sync_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms)
{
#if __GLIBC_PREREQ(2, 30)
    struct timespec until = {deadline_ms / 1000, deadline_ms % 1000 * NS_PER_MS};
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
#else
    /* A zeroed condition waits by the wall clock, so setting that back prolongs the wait. */
    int64_t wall_ms = clock_wall_ns() / NS_PER_MS + 1 + (deadline_ms - clock_steady_ms());
    struct timespec until = {wall_ms / 1000, wall_ms % 1000 * NS_PER_MS};
    return pthread_cond_timedwait(condition, mutex, &until) != ETIMEDOUT ||
           clock_steady_ms() < deadline_ms;
#endif
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *err)
{
    errno = pthread_create(thread, NULL, run, context);
    return !errno || FAIL_ERRNO(err, "cannot start a thread");
}

struct task {
    struct thread_group *group;
    void (*run)(void *);
    void *context;
};

static void *run_task(void *context)
{
    struct task task = *(struct task *)context;
    free(context);
    task.run(task.context);

    struct thread_group *group = task.group;
    pthread_mutex_lock(&group->lock);
    bool has_previous = group->has_last;
    pthread_t previous = group->last;
    group->has_last = true;
    group->last = pthread_self();
    group->running--;
    pthread_cond_broadcast(&group->changed);
    pthread_mutex_unlock(&group->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    return NULL;
}

bool thread_group_start(struct thread_group *group, void (*run)(void *), void *context,
                        struct error *err)
{
    struct task *task = xmalloc(sizeof *task);
    *task = (struct task){group, run, context};
    pthread_t thread;
    HOLD(&group->lock);
    if (!thread_start(&thread, run_task, task, err)) {
        free(task);
        return false;
    }
    group->running++;
    return true;
}

void thread_group_join(struct thread_group *group)
{
    HOLD(&group->lock);
    while (group->running)
        pthread_cond_wait(&group->changed, &group->lock);
    if (group->has_last)
        pthread_join(group->last, NULL);
    group->has_last = false;
}

bool ticker_wait(struct ticker *ticker, int64_t duration_ms)
{
    HOLD(&ticker->lock);
    if (!ticker->stopping)
        sync_wait_until(&ticker->woken, &ticker->lock, clock_steady_ms() + duration_ms);
    return !ticker->stopping;
}

void ticker_stop(struct ticker *ticker)
{
    pthread_mutex_lock(&ticker->lock);
    ticker->stopping = true;
    pthread_cond_broadcast(&ticker->woken);
    pthread_mutex_unlock(&ticker->lock);
    thread_group_join(&ticker->threads);
}
