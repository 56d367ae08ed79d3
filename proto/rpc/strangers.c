#include "proto/rpc/strangers.h"

#include "common/sync.h"

enum {
    MAX_WAITING_BYTES = 128 << 20, /* In each queue. */
    WAIT_COST = 128 << 10,         /* Of its thread and its call. */
    /* A request can unpack to 16 times its size. */
    MAX_REQUEST_BYTES = 4 << 20,
    SMALL_REQUEST = 4 << 10,
};

/* These two need the lock. */

static void take_out(struct wait_queue *queue, struct stranger *stranger)
{
    TAILQ_REMOVE(&queue->calls, stranger, place);
    queue->bytes -= stranger->waiting_bytes;
    stranger->queue = NULL;
}

static bool end_longest_wait(struct wait_queue *queue)
{
    struct stranger *longest = TAILQ_FIRST(&queue->calls);
    if (!longest)
        return false;
    take_out(queue, longest);
    grpc_call_cancel_with_status(longest->call, GRPC_STATUS_RESOURCE_EXHAUSTED, STRANGERS_FULL,
                                 NULL);
    return true;
}

bool stranger_enter(struct stranger *stranger, struct strangers *set, grpc_call *call)
{
    *stranger = (struct stranger){.set = set, .call = call};
    HOLD(&set->lock);
    return ++set->calls <= set->most_calls || end_longest_wait(&set->sending) ||
           end_longest_wait(&set->receiving);
}

bool stranger_hold_request(struct stranger *stranger, uint64_t size)
{
    struct strangers *set = stranger->set;
    if (size <= SMALL_REQUEST)
        return true;
    HOLD(&set->lock);
    stranger->request_bytes += size;
    return (set->request_bytes += size) <= MAX_REQUEST_BYTES;
}

bool strangers_are_sending(struct strangers *set)
{
    HOLD(&set->lock);
    return set->receiving.bytes;
}

void stranger_begin_wait(struct stranger *stranger, bool replies, uint64_t size)
{
    struct strangers *set = stranger->set;
    struct wait_queue *queue = replies ? &set->sending : &set->receiving;
    HOLD(&set->lock);
    while (queue->bytes + size + WAIT_COST > MAX_WAITING_BYTES && end_longest_wait(queue)) {
    }
    if (TAILQ_EMPTY(&queue->calls))
        TAILQ_INIT(&queue->calls);
    TAILQ_INSERT_TAIL(&queue->calls, stranger, place);
    queue->bytes += stranger->waiting_bytes = size + WAIT_COST;
    stranger->queue = queue;
}

void stranger_end_wait(struct stranger *stranger)
{
    HOLD(&stranger->set->lock);
    if (stranger->queue)
        take_out(stranger->queue, stranger);
}

void stranger_leave(struct stranger *stranger)
{
    struct strangers *set = stranger->set;
    if (!set)
        return;
    HOLD(&set->lock);
    set->calls--;
    set->request_bytes -= stranger->request_bytes;
    stranger->set = NULL;
}
