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
    struct timespec until = {deadline_ms / 1000, deadline_ms % 1000 * NS_PER_MS};
    return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) != ETIMEDOUT;
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, struct error *err)
{
    errno = pthread_create(thread, NULL, run, context);
    return !errno || FAIL_ERRNO(err, "cannot start a thread");
}

struct member {
    struct crew *crew;
    void (*run)(void *);
    void *context;
};

static void *run_member(void *context)
{
    struct member member = *(struct member *)context;
    free(context);
    member.run(member.context);

    struct crew *crew = member.crew;
    pthread_mutex_lock(&crew->lock);
    bool has_previous = crew->has_last;
    pthread_t previous = crew->last;
    crew->has_last = true;
    crew->last = pthread_self();
    crew->running--;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    if (has_previous)
        pthread_join(previous, NULL);
    return NULL;
}

bool crew_start(struct crew *crew, void (*run)(void *), void *context, struct error *err)
{
    struct member *member = xmalloc(sizeof *member);
    *member = (struct member){crew, run, context};
    pthread_t thread;
    HOLD(&crew->lock);
    if (!thread_start(&thread, run_member, member, err)) {
        free(member);
        return false;
    }
    crew->running++;
    return true;
}

void crew_join(struct crew *crew)
{
    HOLD(&crew->lock);
    while (crew->running)
        pthread_cond_wait(&crew->changed, &crew->lock);
    if (crew->has_last)
        pthread_join(crew->last, NULL);
    crew->has_last = false;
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
    pthread_cond_signal(&ticker->woken);
    pthread_mutex_unlock(&ticker->lock);
    crew_join(&ticker->crew);
}
