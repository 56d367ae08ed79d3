#include "proto/rpc/call.h"

#include "common/text.h"

#include <string.h>

enum {
    STALL_MS = 60 * 1000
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

/* Cancels the call if its client does not move. */
static bool await(struct rpc_call *call, void *tag)
{
    enum core_outcome outcome = core_wait(call->queue, tag, 0);
    if (outcome == CORE_PENDING) {
        rpc_call_will_block(call);
        outcome = core_wait(call->queue, tag, STALL_MS);
    }
    if (outcome == CORE_PENDING) {
        grpc_call_cancel(call->call, NULL);
        core_wait(call->queue, tag, -1);
    }
    return outcome == CORE_DONE;
}

void rpc_call_release(struct rpc_call *call)
{
    if (call->call && !call->closed)
        await(call, &call->closed);
    grpc_call_details_destroy(&call->details);
    grpc_metadata_array_destroy(&call->headers);
    if (call->call)
        grpc_call_unref(call->call);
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
    char *uri = grpc_call_get_peer(call->call);
    const char *first = strchr(uri, ':'), *last = strrchr(uri, ':');
    const char *host = first == last
                           ? arena_strdup(&call->arena, uri)
                           : arena_copy(&call->arena, first + 1, (size_t)(last - first - 1));
    gpr_free(uri);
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

static bool run(struct rpc_call *call, grpc_op *ops, size_t count, struct error *err)
{
    return (grpc_call_start_batch(call->call, ops, count, ops, NULL) == GRPC_CALL_OK &&
            await(call, ops)) ||
           FAIL(err, ERR_CANCELLED, "the client has left");
}

void *rpc_call_receive(struct rpc_call *call, const ProtobufCMessageDescriptor *type,
                       struct arena *arena, struct error *err)
{
    grpc_byte_buffer *buffer = NULL;
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&buffer}};
    bool open = run(call, &op, 1, err);
    if (buffer)
        return core_unpack(buffer, type, arena, err);
    if (open)
        error_set(err, ERR_INVALID, "the stream ended before its last %s", type->short_name);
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
    bool sent = run(call, ops, count, err);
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
