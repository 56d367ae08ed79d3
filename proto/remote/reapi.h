/* What the files of the REAPI kind share. */
#pragma once

#include "proto/remote/kind.h"
#include "proto/rpc/client.h"
#include "proto/wire/methods.h"

#include <stdatomic.h>

struct reapi {
    struct rpc_channel *channel;
    char *instance;
    bool balanced;
    /* The size of a batch that worked after a larger one was refused, or 0. It is forgotten when
     * the features are read again. */
    _Atomic uint64_t working_batch_size;
    struct sign_in *sign_in; /* NULL without an ID token. */
};

ProtobufCBinaryData reapi_instance(const struct remote_op *op);
/* One message each way, for a method that is safe to repeat. */
MUST_CHECK void *reapi_call(struct remote_op *op, const struct rpc_unary *call,
                            struct arena *arena);
/* Whether the last call may have failed for its size. Services and proxies say so in many ways. */
bool reapi_may_be_too_large(const struct remote_op *op);
/* Starts a call of any other method. */
void reapi_stream_start(struct remote_op *op, struct rpc_stream *stream, const char *method);

bool reapi_find_missing(struct remote_op *op, const struct digests *blobs, struct digests *missing);
bool reapi_get_blobs(struct remote_op *op, const struct digests *blobs,
                     const struct blob_sink *sink);
bool reapi_put_blobs(struct remote_op *op, const struct digests *blobs,
                     const struct blob_source *source);
Reapi__ExecuteResponse *reapi_run_action(struct remote_op *op, const struct remote_action *action);
