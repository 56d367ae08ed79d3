/* A gRPC server whose handler is a blocking function, with a thread for each call that it has
 * taken. */
#pragma once

#include "proto/rpc/status.h"
#include "proto/wire/message.h"

struct rpc_call;
struct rpc_server;

/* PEM text. With `client_ca`, a client may present a certificate, which must then be valid. */
struct rpc_tls {
    const char *certificate, *key, *client_ca;
};

struct rpc_server_config {
    const char *address; /* HOST:PORT */
    struct rpc_tls tls;  /* Without a certificate, the server speaks plain text. */
    size_t max_calls;    /* More are refused at once. */
    /* Must end the call with rpc_call_finish(). */
    void (*handle)(void *context, struct rpc_call *call);
    void *context;
    size_t max_connections; /* More are closed. 0 is no limit. */
};

MUST_CHECK struct rpc_server *rpc_server_start(const struct rpc_server_config *config,
                                               struct error *err);
int rpc_server_port(const struct rpc_server *server);
/* For connections from now on. On failure the old certificate stays. */
MUST_CHECK bool rpc_server_set_tls(struct rpc_server *server, const struct rpc_tls *tls,
                                   struct error *err);

struct rpc_server_load {
    uint64_t calls, refused, connections_refused;
};

struct rpc_server_load rpc_server_load(struct rpc_server *server);
/* Takes no more calls, cancels those left after the grace, and waits for their handlers. */
void rpc_server_stop(struct rpc_server *server, int64_t grace_ms); /* Accepts NULL. */

/* Only a few handlers run at once. One that is about to wait, for anything but its client, calls
 * this so that the next call is not held up for some milliseconds. */
void rpc_call_will_block(struct rpc_call *call);

/* A handler calls one of these two before it receives or sends. A stranger is a caller who has not
 * signed in. Its request must be one small message that comes promptly, and its call may be ended
 * to make room for another stranger's. Fails with ERR_LIMIT if there is no room. */
void rpc_call_vouch(struct rpc_call *call);
MUST_CHECK bool rpc_call_admit_stranger(struct rpc_call *call, struct error *err);

/* These texts live as long as the call. */
const char *rpc_call_method(struct rpc_call *call);
const char *rpc_call_header(struct rpc_call *call, const char *name); /* NULL if absent. */
const char *rpc_call_peer(struct rpc_call *call);                     /* Without the port. */
/* The common name in the client's verified certificate, or NULL. */
const char *rpc_call_certified_name(struct rpc_call *call);

/* These fail with ERR_CANCELLED if the client has left, or has not moved for a minute. */
MUST_CHECK void *rpc_call_receive(struct rpc_call *call, const ProtobufCMessageDescriptor *type,
                                  struct arena *arena, struct error *err);
MUST_CHECK bool rpc_call_send(struct rpc_call *call, const ProtobufCMessage *message,
                              struct error *err);
bool rpc_call_cancelled(struct rpc_call *call);
/* `last` may be NULL. It travels with the status. */
void rpc_call_finish(struct rpc_call *call, const ProtobufCMessage *last, enum rpc_code code,
                     const char *text);
