#include "proto/rpc/call.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/rpc/client.h"

#include <string.h>

enum {
    STALL_MS = 60 * 1000,
    STRANGER_REQUEST_SIZE = 256 << 10,
    STRANGER_REQUEST_MS = 5 * 1000,
    /* What its connection may bring meanwhile, which can be other calls' too. */
    STRANGER_TRAFFIC = 1 << 20,
    TRAFFIC_CHECK_MS = 2,
    FIRST_WINDOW = 65535, /* What HTTP/2 lets a client send unasked. */
};

void rpc_call_begin(struct rpc_call *call)
{
    grpc_op op = {.op = GRPC_OP_RECV_CLOSE_ON_SERVER,
                  .data.recv_close_on_server = {&call->cancelled}};
    call->closed = grpc_call_start_batch(call->call, &op, 1, &call->closed, NULL) != GRPC_CALL_OK;
}

void rpc_call_will_block(struct rpc_call *call)
{
    permit_return(call->permit);
}

static const char *peer_uri(struct rpc_call *call)
{
    if (!call->peer_uri)
        call->peer_uri = grpc_call_get_peer(call->call);
    return call->peer_uri;
}

void rpc_call_vouch(struct rpc_call *call)
{
    peers_vouch(call->peers, peer_uri(call));
}

bool rpc_call_admit_stranger(struct rpc_call *call, struct error *err)
{
    return stranger_enter(&call->stranger, call->strangers, call->call) ||
           FAIL(err, ERR_LIMIT, STRANGERS_FULL);
}

/* gRPC buffers a message of any length whole, and only then compares it with its limit. All that
 * shows meanwhile is the traffic on the socket. */
static enum core_outcome await_strangers_request(struct rpc_call *call, void *tag)
{
    enum core_outcome outcome;
    uint64_t before = peers_received(call->peers, peer_uri(call));
    int64_t deadline = clock_steady_ms() + STRANGER_REQUEST_MS;
    while ((outcome = core_wait(call->queue, tag, TRAFFIC_CHECK_MS)) == CORE_PENDING)
        if (peers_received(call->peers, peer_uri(call)) > before + STRANGER_TRAFFIC ||
            clock_steady_ms() >= deadline) {
            grpc_call_cancel_with_status(call->call, GRPC_STATUS_RESOURCE_EXHAUSTED,
                                         "a caller who has not signed in must send a message that "
                                         "is no larger than 262144 bytes, within 5 s",
                                         NULL);
            break;
        }
    return outcome;
}

/* Cancels the call if its client does not move. `sent` is the size of what waits to be sent. */
static bool await(struct rpc_call *call, void *tag, bool receives, size_t sent)
{
    enum core_outcome outcome = core_wait(call->queue, tag, 0);
    if (outcome != CORE_PENDING)
        return outcome == CORE_DONE;
    rpc_call_will_block(call);
    bool strange = call->stranger.set;
    /* gRPC's window for a call grows to about its largest message. A reply is in memory twice: as
     * the handler made it, and packed. */
    size_t held = call->heard_out ? 2 * sent : RPC_MAX_MESSAGE;
    if (strange)
        stranger_begin_wait(&call->stranger, call->heard_out, held);
    outcome = strange && receives ? await_strangers_request(call, tag)
                                  : core_wait(call->queue, tag, STALL_MS);
    if (strange)
        stranger_end_wait(&call->stranger);
    if (outcome == CORE_PENDING) {
        grpc_call_cancel(call->call, NULL);
        core_wait(call->queue, tag, -1);
    }
    return outcome == CORE_DONE;
}

void rpc_call_release(struct rpc_call *call)
{
    if (call->call && !call->closed)
        await(call, &call->closed, false, 0);
    stranger_leave(&call->stranger);
    grpc_call_details_destroy(&call->details);
    grpc_metadata_array_destroy(&call->headers);
    if (call->call)
        grpc_call_unref(call->call);
    gpr_free(call->peer_uri);
    arena_release(&call->arena);
}

const char *rpc_call_method(struct rpc_call *call)
{
    return core_text(&call->arena, call->details.method);
}

const char *rpc_call_header(struct rpc_call *call, const char *name)
{
    for (size_t i = 0; i < call->headers.count; i++)
        if (grpc_slice_str_cmp(call->headers.metadata[i].key, name) == 0)
            return core_text(&call->arena, call->headers.metadata[i].value);
    return NULL;
}

const char *rpc_call_peer(struct rpc_call *call)
{
    /* gRPC writes "ipv4:1.2.3.4:5" or "ipv6:%5B::1%5D:5". */
    const char *uri = peer_uri(call), *first = strchr(uri, ':'), *last = strrchr(uri, ':');
    const char *host = first == last
                           ? arena_strdup(&call->arena, uri)
                           : arena_copy(&call->arena, first + 1, (size_t)(last - first - 1));
    return text_replace(&call->arena, text_replace(&call->arena, host, "%5B", "["), "%5D", "]");
}

const char *rpc_call_certified_name(struct rpc_call *call)
{
    grpc_auth_context *context = grpc_call_auth_context(call->call);
    if (!context)
        return NULL;
    grpc_auth_property_iterator names =
        grpc_auth_context_find_properties_by_name(context, GRPC_X509_CN_PROPERTY_NAME);
    const grpc_auth_property *found = grpc_auth_property_iterator_next(&names);
    const char *name = found && !memchr(found->value, '\0', found->value_length)
                           ? arena_copy(&call->arena, found->value, found->value_length)
                           : NULL;
    grpc_auth_context_release(context);
    return name;
}

static bool run(struct rpc_call *call, grpc_op *ops, size_t count, size_t sent, struct error *err)
{
    return (grpc_call_start_batch(call->call, ops, count, ops, NULL) == GRPC_CALL_OK &&
            await(call, ops, ops->op == GRPC_OP_RECV_MESSAGE, sent)) ||
           FAIL(err, ERR_CANCELLED, "the client has left");
}

/* At the end of the stream there is no buffer. */
static bool next_message(struct rpc_call *call, grpc_byte_buffer **buffer, struct error *err)
{
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {buffer}};
    return run(call, &op, 1, 0, err) || *buffer;
}

/* What followed the request would stay in gRPC's buffers for as long as the call lasts. */
static bool hear_out(struct rpc_call *call, size_t request_size, struct error *err)
{
    grpc_byte_buffer *more = NULL;
    if (!stranger_hold_request(&call->stranger, request_size))
        return FAIL(err, ERR_LIMIT, STRANGERS_FULL);
    if (!next_message(call, &more, err))
        return false;
    if (more)
        grpc_byte_buffer_destroy(more);
    return (call->heard_out = !more) || FAIL(err, ERR_INVALID, "this method takes one message");
}

/* Asking for a message makes gRPC widen its windows, faster than a busy server can look again. So
 * a stranger who seems to be sending much is not even asked while another one is. */
static bool may_ask(struct rpc_call *call, struct error *err)
{
    return peers_newly_received(call->peers, peer_uri(call)) < FIRST_WINDOW ||
           !strangers_are_sending(call->strangers) || FAIL(err, ERR_LIMIT, STRANGERS_FULL);
}

void *rpc_call_receive(struct rpc_call *call, const ProtobufCMessageDescriptor *type,
                       struct arena *arena, struct error *err)
{
    grpc_byte_buffer *buffer = NULL;
    grpc_slice whole;
    bool strange = call->stranger.set;
    if ((strange && !may_ask(call, err)) || !next_message(call, &buffer, err))
        return NULL;
    if (!buffer) {
        error_set(err, ERR_INVALID, "the stream ended before its last %s", type->short_name);
        return NULL;
    }
    if (!core_read(buffer, strange ? STRANGER_REQUEST_SIZE : RPC_MAX_MESSAGE, &whole, err)) {
        if (strange)
            error_prefix(err, "the caller has not signed in");
        return NULL;
    }
    if (!strange || hear_out(call, GRPC_SLICE_LENGTH(whole), err))
        return core_unpack(whole, type, arena, err);
    grpc_slice_unref(whole);
    return NULL;
}

static bool send_with(struct rpc_call *call, const ProtobufCMessage *message, const grpc_op *status,
                      struct error *err)
{
    grpc_op ops[3];
    size_t count = 0;
    grpc_byte_buffer *buffer = message ? core_pack(message) : NULL;
    if (!call->headers_sent)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA};
    if (buffer)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {buffer}};
    if (status)
        ops[count++] = *status;
    call->headers_sent = true;
    bool sent = run(call, ops, count, buffer ? grpc_byte_buffer_length(buffer) : 0, err);
    if (buffer)
        grpc_byte_buffer_destroy(buffer);
    return sent;
}

bool rpc_call_send(struct rpc_call *call, const ProtobufCMessage *message, struct error *err)
{
    return send_with(call, message, NULL, err);
}

bool rpc_call_cancelled(struct rpc_call *call)
{
    if (!call->closed)
        call->closed = core_wait(call->queue, &call->closed, 0) != CORE_PENDING;
    return call->closed;
}

void rpc_call_finish(struct rpc_call *call, const ProtobufCMessage *last, enum rpc_code code,
                     const char *text)
{
    AUTO(buf) shown = {0};
    text_add_printable(&shown, text);
    grpc_slice details = grpc_slice_from_copied_string(buf_text(&shown));
    grpc_op status = {.op = GRPC_OP_SEND_STATUS_FROM_SERVER,
                      .data.send_status_from_server = {.status = (grpc_status_code)code,
                                                       .status_details = *text ? &details : NULL}};
    send_with(call, last, &status, NULL);
    grpc_slice_unref(details);
}
