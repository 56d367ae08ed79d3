/* The server's side of one call. */
#pragma once

#include "proto/rpc/core.h"
#include "proto/rpc/peers.h"
#include "proto/rpc/pool.h"
#include "proto/rpc/server.h"
#include "proto/rpc/strangers.h"

struct rpc_call {
    grpc_completion_queue *queue;
    struct permit *permit;
    struct peers *peers;
    struct strangers *strangers;
    struct stranger stranger;
    grpc_call *call;
    grpc_call_details details;
    grpc_metadata_array headers;
    struct arena arena;
    char *peer_uri;
    bool headers_sent, closed;
    bool heard_out; /* No more of a stranger's request can come. */
    int cancelled;
};

void rpc_call_begin(struct rpc_call *call); /* Once gRPC has filled it. */
void rpc_call_release(struct rpc_call *call);
