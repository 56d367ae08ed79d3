/* Locks that end with their scope, and waits that end at a time on the steady clock. */
#pragma once

#include "common/error.h"

#include <pthread.h>

/* Holds `mutex` to the end of the enclosing block. */
#define HOLD(mutex)                                                                                \
    __attribute__((cleanup(sync_unlock_at), unused)) pthread_mutex_t *held = sync_lock(mutex)

pthread_mutex_t *sync_lock(pthread_mutex_t *mutex);
void sync_unlock_at(pthread_mutex_t **mutex);
/* False once clock_steady_ms() has reached `deadline_ms`. */
bool sync_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t deadline_ms);

MUST_CHECK bool thread_start(pthread_t *thread, void *(*run)(void *), void *context,
                             struct error *err);

/* Threads that end on their own. A zeroed group is ready for use. */
struct thread_group {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t running;
    bool has_last;
    pthread_t last; /* Each thread that ends joins the one that ended before it. */
};

MUST_CHECK bool thread_group_start(struct thread_group *group, void (*run)(void *), void *context,
                                   struct error *err);
void thread_group_join(struct thread_group *group); /* Returns when every thread has ended. */

/* A thread that does a round of work now and then. A zeroed ticker is ready for use. */
struct ticker {
    struct thread_group threads;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    bool stopping;
};

bool ticker_wait(struct ticker *ticker, int64_t duration_ms); /* False once it is being stopped. */
void ticker_stop(struct ticker *ticker); /* Ends that wait, and joins its threads. */
