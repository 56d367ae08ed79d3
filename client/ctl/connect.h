/* The server that the wrapper's settings name. */
#pragma once

#include "proto/remote/remote.h"

struct connection {
    const char *url, *instance;
    struct remote *remote;
    struct rpc_wait wait;
};

MUST_CHECK bool connection_open(struct connection *connection, struct arena *arena,
                                struct error *err);
void connection_release(struct connection *connection); /* Safe on a zeroed connection. */
