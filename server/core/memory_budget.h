/* Bounds the memory that calls hold at once, by making them wait their turn. A slow client must not
 * keep the others out, so when nothing has come back for a while, what is out stops counting.
 * A zeroed budget is ready for use. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

struct memory_budget {
    pthread_mutex_t lock;
    STAILQ_HEAD(, waiter) line;
    uint64_t reserved, round;
    int64_t moved_ms;
};

struct reservation {
    struct memory_budget *budget;
    uint64_t size, round;
};

/* Calls `before_waiting`, unless that is NULL, if it has to wait. One reservation may be larger
 * than the whole budget. */
struct reservation reservation_take(struct memory_budget *budget, uint64_t size,
                                    void (*before_waiting)(void *), void *context);
void reservation_release(struct reservation *reservation); /* Safe on a zeroed reservation. */
