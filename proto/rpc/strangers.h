/* Bounds what the calls of strangers, who have not signed in, can hold together: their number,
 * their requests, and the buffers of those that wait for their clients. Room is made by ending the
 * call that has waited longest, so calls that stall cannot keep out a health check that is prompt.
 * A zeroed set with its `most_calls` is ready for use. */
#pragma once

#include "proto/rpc/core.h"

#include <sys/queue.h>

struct wait_queue {
    TAILQ_HEAD(, stranger) calls; /* Longest first. */
    uint64_t bytes;
};

struct strangers {
    size_t most_calls;
    pthread_mutex_t lock;
    size_t calls;
    uint64_t request_bytes;
    struct wait_queue receiving, sending;
};

/* One call. */
struct stranger {
    struct strangers *set; /* NULL if the caller is no stranger. */
    grpc_call *call;
    uint64_t request_bytes, waiting_bytes;
    struct wait_queue *queue; /* While it waits. */
    TAILQ_ENTRY(stranger) place;
};

/* These two are false if there is no room. The call is then a stranger's all the same. */
MUST_CHECK bool stranger_enter(struct stranger *stranger, struct strangers *set, grpc_call *call);
MUST_CHECK bool stranger_hold_request(struct stranger *stranger, uint64_t size);
bool strangers_are_sending(struct strangers *set); /* A request has begun, and not ended. */
/* In between, the call may be cancelled. `size` is how much memory the wait can hold. */
void stranger_begin_wait(struct stranger *stranger, bool replies, uint64_t size);
void stranger_end_wait(struct stranger *stranger);
void stranger_leave(struct stranger *stranger); /* Safe on a zeroed stranger. */

#define STRANGERS_FULL "the server has too many calls from callers who have not signed in"
