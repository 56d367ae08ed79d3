/* The connections to a port. gRPC core 1.51 does its own accepting, and says nothing of them. It
 * has no limit on their number, and once it has run out of descriptors it never accepts one again.
 * So a thread lists this process's sockets a few times a second, and closes those that are too
 * many.
 *
 * A peer is named as by grpc_call_get_peer(). */
#pragma once

#include "common/sync.h"
#include "common/table.h"

#include <stdatomic.h>

struct peers {
    int port;
    size_t most;
    _Atomic uint64_t refused;
    struct ticker ticker;

    pthread_mutex_t listing_lock; /* Taken first. */
    _Atomic uint64_t listings;    /* How many have started. */
    pthread_mutex_t lock;
    struct table by_peer;
};

/* Admits `most` connections, but no more than half as many as the process may have open files. With
 * 0, it admits all. */
MUST_CHECK bool peers_start(struct peers *peers, int port, size_t most, struct error *err);
void peers_release(struct peers *peers); /* Safe on zeroed peers. */

/* A caller has signed in over it, so it is among the last to be closed. */
void peers_vouch(struct peers *peers, const char *peer);
/* How many bytes it has brought so far, or 0 if the system does not say. */
uint64_t peers_received(struct peers *peers, const char *peer);
/* The same since the last call of this, or 0 if a caller has signed in over it. */
uint64_t peers_newly_received(struct peers *peers, const char *peer);
