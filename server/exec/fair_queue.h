/* Decides whose turn it is. Each caller has a queue of its own, and a free slot goes to the one
 * that has the fewest running, and among those to the one that has waited longest for its turn.
 * Nothing here is locked, or can fail. A zeroed queue is empty. */
#pragma once

#include "common/table.h"

#include <sys/queue.h>

struct fair_queue {
    struct table by_caller;
    size_t waiting, running;
    uint64_t turns;
};

/* One item's place. It must stay at one address from joining to leaving. */
struct fair_queue_entry {
    void *item;
    struct caller_queue *own;
    bool started;
    TAILQ_ENTRY(fair_queue_entry) place;
};

void fair_queue_join(struct fair_queue *queue, struct fair_queue_entry *entry, const char *caller,
                     void *item);
void *fair_queue_next(const struct fair_queue *queue); /* The item whose turn it is, or NULL. */
void fair_queue_start(struct fair_queue *queue, struct fair_queue_entry *entry);
/* Whether it has started or not. */
void fair_queue_leave(struct fair_queue *queue, struct fair_queue_entry *entry);
void fair_queue_release(struct fair_queue *queue); /* Once all have left. */
