#include "proto/rpc/status.h"

#include "common/text.h"
#include "proto/wire/message.h"

static const struct {
    const char *name;
    enum error_code meaning;
} codes[RPC_CODE_COUNT] = {
    [RPC_OK] = {"OK", ERR_NONE},
    [RPC_CANCELLED] = {"CANCELLED", ERR_UNAVAILABLE}, /* By the peer, as it shuts down. */
    [RPC_UNKNOWN] = {"UNKNOWN", ERR_IO},
    [RPC_INVALID_ARGUMENT] = {"INVALID_ARGUMENT", ERR_INVALID},
    [RPC_DEADLINE_EXCEEDED] = {"DEADLINE_EXCEEDED", ERR_UNAVAILABLE},
    [RPC_NOT_FOUND] = {"NOT_FOUND", ERR_NOT_FOUND},
    [RPC_ALREADY_EXISTS] = {"ALREADY_EXISTS", ERR_INVALID},
    [RPC_PERMISSION_DENIED] = {"PERMISSION_DENIED", ERR_DENIED},
    [RPC_RESOURCE_EXHAUSTED] = {"RESOURCE_EXHAUSTED", ERR_LIMIT},
    [RPC_FAILED_PRECONDITION] = {"FAILED_PRECONDITION", ERR_FAILED},
    [RPC_ABORTED] = {"ABORTED", ERR_IO},
    [RPC_OUT_OF_RANGE] = {"OUT_OF_RANGE", ERR_INVALID},
    [RPC_UNIMPLEMENTED] = {"UNIMPLEMENTED", ERR_UNSUPPORTED},
    [RPC_INTERNAL] = {"INTERNAL", ERR_IO},
    [RPC_UNAVAILABLE] = {"UNAVAILABLE", ERR_UNAVAILABLE},
    [RPC_DATA_LOSS] = {"DATA_LOSS", ERR_CORRUPT},
    [RPC_UNAUTHENTICATED] = {"UNAUTHENTICATED", ERR_DENIED},
};

static const enum rpc_code by_error[] = {
    [ERR_NONE] = RPC_INTERNAL,
    [ERR_IO] = RPC_INTERNAL,
    [ERR_NOT_FOUND] = RPC_NOT_FOUND,
    [ERR_INVALID] = RPC_INVALID_ARGUMENT,
    [ERR_CORRUPT] = RPC_INVALID_ARGUMENT, /* REAPI's answer to an upload that fails its digest. */
    [ERR_UNSUPPORTED] = RPC_UNIMPLEMENTED,
    [ERR_UNAVAILABLE] = RPC_UNAVAILABLE,
    [ERR_DENIED] = RPC_PERMISSION_DENIED,
    [ERR_LIMIT] = RPC_RESOURCE_EXHAUSTED,
    [ERR_CANCELLED] = RPC_CANCELLED,
    [ERR_FAILED] = RPC_FAILED_PRECONDITION,
    [ERR_CONFLICT] = RPC_ABORTED,
};

const char *rpc_code_name(enum rpc_code code)
{
    return codes[code].name;
}

enum rpc_code rpc_code_of(const struct error *err)
{
    return err->code < COUNT(by_error) ? by_error[err->code] : RPC_INTERNAL;
}

bool rpc_code_check(int code, const char *text, struct error *err)
{
    if (code == RPC_OK)
        return true;
    if (code < 0 || code >= RPC_CODE_COUNT)
        code = RPC_UNKNOWN;
    AUTO(buf) shown = {0};
    text_add_printable(&shown, *text ? text : codes[code].name);
    return FAIL(err, codes[code].meaning, "%s", buf_text(&shown));
}

Google__Status *rpc_status_new(struct arena *arena, enum rpc_code code, const char *text)
{
    AUTO(buf) shown = {0};
    text_add_printable(&shown, text);
    Google__Status *status = message_new(arena, &google__status__descriptor);
    status->code = (int32_t)code;
    status->message = arena_strdup(arena, buf_text(&shown));
    return status;
}

bool rpc_status_check(const Google__Status *status, struct error *err)
{
    return !status || rpc_code_check(status->code, status->message, err);
}

Google__Any *rpc_any_new(struct arena *arena, const char *type_name,
                         const ProtobufCMessage *message)
{
    Google__Any *any = message_new(arena, &google__any__descriptor);
    any->type_url = arena_printf(arena, "type.googleapis.com/%s", type_name);
    any->value = field_of(message_bytes(arena, message));
    return any;
}
