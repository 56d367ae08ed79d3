/* Decides which of a server's threads run. A few have seats: they wait for calls and handle them,
 * and while all are busy, new calls stay in their sockets, which costs neither a thread nor a
 * switch to one. A thread that is going to wait leaves its seat to another. For waits that nobody
 * foresaw, a lookout frees every seat when no call has been taken for a moment. Private to
 * proto/rpc/. */
#pragma once

#include "common/sync.h"

struct seats {
    size_t count, most_listening;
    void (*serve)(void *context); /* A thread's life: it returns once seats_take() fails. */
    void *context;
    struct thread_group crew;

    pthread_mutex_t lock;
    pthread_cond_t offered, all_busy;
    size_t listening, busy, spare;
    uint64_t round, calls;
    bool summoned, lookout_asleep, stopping;
};

/* A busy thread's seat. A zeroed one is none. */
struct seat {
    struct seats *seats;
    uint64_t round;
};

MUST_CHECK bool seats_start(struct seats *seats, void (*serve)(void *), void *context,
                            struct error *err);
/* Gives up `old`, and waits for a seat to listen in. False if the thread is to end. */
bool seats_take(struct seats *seats, struct seat old);
struct seat seats_get_busy(struct seats *seats); /* A listener has its call. */
void seat_leave(struct seat *seat);
void seats_stop(struct seats *seats); /* Waits for the threads. Safe on zeroed seats. */
