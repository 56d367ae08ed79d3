#include "server/exec/fair_queue.h"

#include <stdlib.h>

struct caller_queue {
    char *caller;
    TAILQ_HEAD(, fair_queue_entry) waiting;
    size_t running;
    uint64_t last_turn;
};

void fair_queue_join(struct fair_queue *queue, struct fair_queue_entry *entry, const char *caller,
                     void *item)
{
    struct caller_queue *own = table_get(&queue->by_caller, bytes_of(caller));
    if (!own) {
        own = xcalloc(1, sizeof *own);
        own->caller = xstrdup(caller);
        TAILQ_INIT(&own->waiting);
        table_put(&queue->by_caller, bytes_of(own->caller), own);
    }
    *entry = (struct fair_queue_entry){.item = item, .own = own};
    TAILQ_INSERT_TAIL(&own->waiting, entry, place);
    queue->waiting++;
}

void *fair_queue_next(const struct fair_queue *queue)
{
    const struct caller_queue *best = NULL;
    size_t cursor = 0;
    for (const struct caller_queue *own; (own = table_next(&queue->by_caller, &cursor));)
        if (!TAILQ_EMPTY(&own->waiting) &&
            (!best || own->running < best->running ||
             (own->running == best->running && own->last_turn < best->last_turn)))
            best = own;
    return best ? TAILQ_FIRST(&best->waiting)->item : NULL;
}

static void stop_waiting(struct fair_queue *queue, struct fair_queue_entry *entry)
{
    TAILQ_REMOVE(&entry->own->waiting, entry, place);
    queue->waiting--;
}

void fair_queue_start(struct fair_queue *queue, struct fair_queue_entry *entry)
{
    stop_waiting(queue, entry);
    entry->started = true;
    entry->own->last_turn = ++queue->turns;
    entry->own->running++;
    queue->running++;
}

void fair_queue_leave(struct fair_queue *queue, struct fair_queue_entry *entry)
{
    struct caller_queue *own = entry->own;
    if (entry->started) {
        own->running--;
        queue->running--;
    } else {
        stop_waiting(queue, entry);
    }
    *entry = (struct fair_queue_entry){0};
    if (own->running || !TAILQ_EMPTY(&own->waiting))
        return;
    table_remove(&queue->by_caller, bytes_of(own->caller));
    free(own->caller);
    free(own);
}

void fair_queue_release(struct fair_queue *queue)
{
    table_release(&queue->by_caller);
}
