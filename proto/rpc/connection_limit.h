/* Bounds the connections to a port. gRPC core 1.51 has no such limit, and does its own accepting.
 * So a thread looks over this process's sockets a few times a second, and hangs up on the newcomers
 * that are too many. Private to proto/rpc/. */
#pragma once

#include "common/sync.h"

#include <stdatomic.h>

struct doorman {
    int port;
    size_t max_connections;
    _Atomic uint64_t refused;

    struct ticker ticker;
};

MUST_CHECK bool doorman_start(struct doorman *doorman, int port, size_t max_connections,
                              struct error *err);
void doorman_stop(struct doorman *doorman); /* Safe on a zeroed doorman. */
