/* The calls that a team server has yet to hear of, for its list of builds. They wait in memory, and
 * only so many of them. Any thread may add, and one at a time may do the rest. A zeroed outbox is
 * ready for use. */
#pragma once

#include "proto/remote/remote.h"

#include <builds.pb-c.h>

struct call_outbox {
    pthread_mutex_t lock;
    bool is_unwanted;
    bool may_send;       /* The remote has answered, and not failed since. */
    struct batch *first; /* Each is one request. */
    struct batch *open;  /* The last one, until it is being sent. */
    size_t size;
};

void call_outbox_add(struct call_outbox *outbox, const Cubby__Build *build, bool has_new_names,
                     const Cubby__BuildCall *call);
/* After each answer of the remote. What it does not want is dropped. */
void call_outbox_set_wanted(struct call_outbox *outbox, bool wanted);
void call_outbox_hold(struct call_outbox *outbox); /* The remote has not answered. */
/* Sends what is there. If the remote is away, the rest waits for its next answer. */
void call_outbox_send(struct call_outbox *outbox, struct remote *remote,
                      const struct wait_limit *wait);
void call_outbox_release(struct call_outbox *outbox);
