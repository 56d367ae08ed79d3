/* Calls to a gRPC server, as blocking functions. Threads may share a channel, which has a
 * connection for each purpose of a wait. */
#pragma once

#include "proto/rpc/status.h"
#include "proto/wire/message.h"
#include "proto/wire/wait.h"

enum {
    RPC_MAX_MESSAGE = 16 << 20
};

struct rpc_channel;

/* Gives the value of the "authorization" header for one call, or leaves `header` empty. If it
 * fails, so does the call, which sends nothing. It may make calls of its own on the channel. */
typedef bool rpc_authorize_fn(void *context, struct rpc_channel *channel, const char *method,
                              const struct wait_limit *wait, struct buf *header, struct error *err);

struct rpc_target {
    /* grpc://HOST:PORT or grpcs://HOST:PORT. With `balanced`, also IP:PORT,IP:PORT after the
     * scheme. */
    const char *url;
    bool balanced;                 /* Spread calls over all of the target's addresses. */
    struct strings headers;        /* NAME=VALUE, sent with every call. */
    const char *ca;                /* PEM text; NULL for the system's. */
    const char *certificate, *key; /* PEM text, or NULL. */
    const char *proxy;             /* From proxy_choose(). gRPC's own choice is turned off. */
    rpc_authorize_fn *authorize;   /* May be NULL. */
    void *authorize_context;
};

/* Does not connect yet. */
MUST_CHECK struct rpc_channel *rpc_channel_open(const struct rpc_target *target, struct error *err);
void rpc_channel_close(struct rpc_channel *channel); /* Accepts NULL. */

/* One call. Sending and receiving only say whether to go on: rpc_stream_finish() has the reason. */
struct rpc_stream {
    struct wait_limit wait;
    /* Asked when the silence has lasted too long. True starts the wait again. */
    bool (*keep_waiting)(void *context);
    void *keep_waiting_context;
    size_t piece_size; /* The wait's pace asks that the next message be no larger. */
    struct rpc_stream_state *state;
};

void rpc_stream_start(struct rpc_stream *stream, struct rpc_channel *channel, const char *method,
                      const struct wait_limit *wait);
bool rpc_stream_send(struct rpc_stream *stream, const ProtobufCMessage *message, bool last);
/* NULL at the end. `expected_size` is about how many bytes have yet to travel for it. */
void *rpc_stream_receive(struct rpc_stream *stream, const ProtobufCMessageDescriptor *type,
                         uint64_t expected_size, struct arena *arena);
MUST_CHECK bool rpc_stream_finish(struct rpc_stream *stream, struct error *err);
void rpc_stream_release(struct rpc_stream *stream); /* Cancels. Safe on a zeroed stream. */

struct rpc_unary {
    const char *method;
    const ProtobufCMessage *request;
    const ProtobufCMessageDescriptor *reply_type;
    uint64_t reply_size; /* A guess. */
};

/* Returns the reply, or NULL. */
MUST_CHECK void *rpc_call_unary(struct rpc_channel *channel, const struct rpc_unary *call,
                                const struct wait_limit *wait, struct arena *arena,
                                struct error *err);
