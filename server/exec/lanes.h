/* Decides whose turn it is. Each caller has a lane, and a free slot goes to the lane that has the
 * fewest running, and among those to the one that has waited longest for its turn. Nothing here is
 * locked, or can fail. Zeroed lanes are empty. */
#pragma once

#include "common/table.h"

#include <sys/queue.h>

struct lanes {
    struct table by_caller;
    size_t waiting, running;
    uint64_t turns;
};

/* One item's place. Its owner keeps it at one address from lanes_join() to lanes_leave(). */
struct ticket {
    void *item;
    struct lane *lane;
    bool started;
    TAILQ_ENTRY(ticket) place;
};

void lanes_join(struct lanes *lanes, struct ticket *ticket, const char *caller, void *item);
void *lanes_next(const struct lanes *lanes); /* The item whose turn it is, or NULL. */
void lanes_start(struct lanes *lanes, struct ticket *ticket);
void lanes_leave(struct lanes *lanes, struct ticket *ticket); /* Whether it has started or not. */
void lanes_release(struct lanes *lanes);                      /* Once all have left. */
