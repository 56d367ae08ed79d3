/* gRPC's status codes, and how they map to ours. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <google.pb-c.h>

enum rpc_code {
    RPC_OK,
    RPC_CANCELLED,
    RPC_UNKNOWN,
    RPC_INVALID_ARGUMENT,
    RPC_DEADLINE_EXCEEDED,
    RPC_NOT_FOUND,
    RPC_ALREADY_EXISTS,
    RPC_PERMISSION_DENIED,
    RPC_RESOURCE_EXHAUSTED,
    RPC_FAILED_PRECONDITION,
    RPC_ABORTED,
    RPC_OUT_OF_RANGE,
    RPC_UNIMPLEMENTED,
    RPC_INTERNAL,
    RPC_UNAVAILABLE,
    RPC_DATA_LOSS,
    RPC_UNAUTHENTICATED,
    RPC_CODE_COUNT
};

const char *rpc_code_name(enum rpc_code code);
enum rpc_code rpc_code_of(const struct error *err);
/* False, with `err` filled, for any code but RPC_OK. */
MUST_CHECK bool rpc_code_check(int code, const char *text, struct error *err);

/* The text is made printable, since other implementations refuse a string that is not UTF-8. */
Google__Status *rpc_status_new(struct arena *arena, enum rpc_code code, const char *text);
MUST_CHECK bool rpc_status_check(const Google__Status *status, struct error *err); /* NULL is OK. */
/* `type_name` is the full name under which the peer knows the message. */
Google__Any *rpc_any_new(struct arena *arena, const char *type_name,
                         const ProtobufCMessage *message);
