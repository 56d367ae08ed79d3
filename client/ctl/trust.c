#include "client/ctl/trust.h"

#include "client/ctl/print.h"
#include "common/file.h"
#include "proto/wire/json.h"
#include "proto/wire/methods.h"

#include <inttypes.h>

enum {
    /* The wrapper's timeout suits a look-up, not a diff of large objects or a wide revocation. */
    LEAST_TIMEOUT_MS = 120 * 1000
};

/* What the server hears of a file is its hash, so its errors cannot name the file. */
static void name_the_file(const struct arguments *arguments, struct error *err)
{
    const char *word =
        arguments->words.count ? arguments->words.items[0] : arguments_get(arguments, "--key");
    if (err && err->code == ERR_NOT_FOUND && word && file_exists(word))
        error_prefix(err, "%s", word);
}

void *trust_call(struct trust *trust, const char *method, ProtobufCMessage *request,
                 const ProtobufCMessageDescriptor *reply_type, struct error *err)
{
    struct arena *arena = trust->arguments->arena;
    struct connection *server = &trust->server;
    if (!server->remote && !connection_open(server, arena, err))
        return NULL;
    if (server->wait.timeout_ms < LEAST_TIMEOUT_MS)
        server->wait.timeout_ms = LEAST_TIMEOUT_MS;
    const ProtobufCFieldDescriptor *instance =
        protobuf_c_message_descriptor_get_field_by_name(request->descriptor, "instance_name");
    *(ProtobufCBinaryData *)((char *)request + instance->offset) = field_of_text(server->instance);

    AUTO_FREE char *path = xprintf(TRUST_SERVICE "%s", method);
    struct rpc_unary call = {path, request, reply_type, 0};
    void *reply = remote_call(server->remote, &call, &server->wait,
                              trust->replies ? trust->replies : arena, err);
    if (!reply)
        name_the_file(trust->arguments, err);
    return reply;
}

const Cubby__ShowResponse *trust_show(struct trust *trust, char *target, struct error *err)
{
    Cubby__ShowRequest request = CUBBY__SHOW_REQUEST__INIT;
    request.target = target;
    const Cubby__ShowResponse *reply =
        trust_call(trust, "Show", &request.base, &cubby__show_response__descriptor, err);
    if (!reply || (reply->entry && reply->entry->write))
        return reply;
    error_set(err, ERR_NOT_FOUND, "the server has no record of %s", target);
    return NULL;
}

void trust_release(struct trust *trust)
{
    connection_release(&trust->server);
}

bool trust_wants_json(const struct trust *trust)
{
    return arguments_get(trust->arguments, "--json");
}

bool trust_print_json(const struct trust *trust, const ProtobufCMessage *reply)
{
    if (trust_wants_json(trust))
        print_json(message_to_json(reply));
    return trust_wants_json(trust);
}

void trust_print_next(uint64_t next)
{
    if (next)
        print_heading("For the next page, add --before %" PRIu64, next);
}
