/* Bounds the connections to a port. gRPC core 1.51 has no such limit, and once it has run out of
 * descriptors it never accepts a connection again. It does its own accepting, so a thread lists
 * this process's sockets a few times a second, and closes the new ones that are too many. */
#pragma once

#include "common/sync.h"

#include <stdatomic.h>

struct connection_limit {
    int port;
    size_t most;
    _Atomic uint64_t refused;
    struct ticker ticker; /* ticker_stop() ends the checks. */
};

/* Admits `most` connections, but no more than half as many as the process may have open files. */
MUST_CHECK bool connection_limit_start(struct connection_limit *limit, int port, size_t most,
                                       struct error *err);
