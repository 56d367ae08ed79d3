#include "proto/rpc/strangers.h"

#include "common/sync.h"

enum {
    MAX_WAITING_BYTES = 128 << 20,
    WAIT_COST = 128 << 10, /* Of its thread and its call. */
    /* A request can unpack to 16 times its size. */
    MAX_REQUEST_BYTES = 4 << 20,
    SMALL_REQUEST = 4 << 10,
};

/* These two need the lock. */

static void take_out(struct stranger *stranger)
{
    TAILQ_REMOVE(&stranger->set->waiting, stranger, place);
    stranger->set->waiting_bytes -= stranger->waiting_bytes;
    stranger->waiting_bytes = 0;
}

static bool end_longest_wait(struct strangers *set)
{
    struct stranger *longest = TAILQ_FIRST(&set->waiting);
    if (!longest)
        return false;
    take_out(longest);
    grpc_call_cancel_with_status(longest->call, GRPC_STATUS_RESOURCE_EXHAUSTED, STRANGERS_FULL,
                                 NULL);
    return true;
}

bool stranger_enter(struct stranger *stranger, struct strangers *set, grpc_call *call)
{
    *stranger = (struct stranger){.set = set, .call = call};
    HOLD(&set->lock);
    return ++set->calls <= set->most_calls || end_longest_wait(set);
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

void stranger_begin_wait(struct stranger *stranger, uint64_t size)
{
    struct strangers *set = stranger->set;
    HOLD(&set->lock);
    while (set->waiting_bytes + size + WAIT_COST > MAX_WAITING_BYTES && end_longest_wait(set)) {
    }
    if (TAILQ_EMPTY(&set->waiting))
        TAILQ_INIT(&set->waiting);
    TAILQ_INSERT_TAIL(&set->waiting, stranger, place);
    set->waiting_bytes += stranger->waiting_bytes = size + WAIT_COST;
}

void stranger_end_wait(struct stranger *stranger)
{
    HOLD(&stranger->set->lock);
    if (stranger->waiting_bytes)
        take_out(stranger);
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
