/* The shared results that a namespace still has to send to its upstream. Each is an empty file that
 * is named after the action, so the queue outlives the server. The results stay in the store. */
#pragma once

#include "common/digests.h"

#include <stdatomic.h>

enum {
    UPSTREAM_QUEUE_LIMIT = 100 * 1000
};

struct upstream_queue {
    const char *dir;
    atomic_size_t count;
};

/* Borrows `dir`, and makes that folder. */
MUST_CHECK bool upstream_queue_open(struct upstream_queue *queue, const char *dir,
                                    struct error *err);
/* Fails with ERR_LIMIT if the queue is full. An action is in it only once. */
MUST_CHECK bool upstream_queue_add(struct upstream_queue *queue, const struct digest *action,
                                   struct error *err);
void upstream_queue_remove(struct upstream_queue *queue, const struct digest *action);
struct digests upstream_queue_list(const struct upstream_queue *queue, struct arena *arena);
