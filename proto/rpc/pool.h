/* The threads of a server, and the limit on how many of them run. A thread needs a permit to wait
 * for a call and to handle it, and there are two permits for each core. While all are in use, new
 * calls stay in their sockets, which costs neither a thread nor a switch to one. A thread that is
 * going to block returns its permit, and another takes over. For waits that nobody foresaw, a
 * monitor issues new permits when no call has been taken for a moment. */
#pragma once

#include "common/sync.h"

struct pool {
    size_t permits, most_listening;
    void (*serve)(void *context); /* A thread's life: it returns once pool_await_turn() fails. */
    void *context;
    struct thread_group threads;

    pthread_mutex_t lock;
    pthread_cond_t offered, all_busy;
    size_t listening, busy, idle;
    uint64_t calls, generation; /* Permits of an earlier generation no longer count. */
    bool waking;                /* A thread is on its way to listen. */
    bool monitor_asleep, stopping;
};

/* That of a busy thread. A zeroed one is none. */
struct permit {
    struct pool *pool;
    uint64_t generation;
};

MUST_CHECK bool pool_start(struct pool *pool, void (*serve)(void *), void *context,
                           struct error *err);
/* Gives up `old`, and waits until this thread may listen for a call. False if it is to end. */
bool pool_await_turn(struct pool *pool, struct permit old);
struct permit pool_begin_call(struct pool *pool); /* A listener has its call. */
void permit_return(struct permit *permit);
void pool_stop(struct pool *pool); /* Waits for the threads. Safe on a zeroed pool. */
