/* Limits local work. All calls that share a store share one slot for each core. A call's first tool
 * runs on the job that make gave it, and each further one takes a token from make's jobserver. */
#pragma once

#include "client/base/call.h"

struct slot {
    struct slots *slots; /* NULL if not held. */
    int lock;
    bool own_job, token;
    char token_byte;
};

struct slots *slots_open(const struct call *call);
void slots_close(struct slots *slots);

bool slot_try(struct slots *slots, struct slot *slot);
MUST_CHECK bool slot_wait(struct slots *slots, struct slot *slot,
                          struct error *err); /* Fails if cancelled. */
void slot_release(struct slot *slot);
