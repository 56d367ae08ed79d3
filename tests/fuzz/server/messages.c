/* Messages as they arrive: in frames on the local socket, from gRPC, and as JSON. */
#include "targets.h"

#include "common/file.h"
#include "proto/entry/entry_form.h"
#include "proto/wire/frame.h"
#include "proto/wire/json.h"

#include <sys/socket.h>
#include <trust.pb-c.h>

enum {
    SOCKET_ROOM = 32 * 1024 /* What a socket holds without a reader. */
};

static const ProtobufCMessageDescriptor *const types[] = {
    &local__request__descriptor,       &local__reply__descriptor,
    &reapi__action_result__descriptor, &reapi__execute_response__descriptor,
    &cubby__act_request__descriptor,   &cubby__entries_request__descriptor,
    &cubby__sync_request__descriptor,  &cubby__report_details__descriptor,
    &cubby__event__descriptor,
};

static void check_packing(struct arena *arena, const ProtobufCMessage *message)
{
    REQUIRE(protobuf_c_message_check(message));
    REQUIRE(message_bytes(arena, message).size == protobuf_c_message_get_packed_size(message));
}

static void read_body(struct arena *arena, struct bytes body)
{
    for (size_t i = 0; i < COUNT(types); i++) {
        const ProtobufCMessage *message = message_unpack(arena, types[i], body, NULL);
        if (!message)
            continue;
        check_packing(arena, message);
        json_decref(message_to_json(message));
    }
    const Reapi__ActionResult *result =
        message_unpack(arena, &reapi__action_result__descriptor, body, NULL);
    const Reapi__OutputFile *file;
    const Local__Entry *entry = result ? entry_from_result(arena, result, &file, NULL) : NULL;
    if (entry)
        REQUIRE(entry_to_result(arena, entry)->n_output_files == result->n_output_files);
}

/* The input is a stream of frames, and also one body. */
void fuzz_frame(struct fuzz *fuzz)
{
    int ends[2];
    if (fuzz->whole.size > SOCKET_ROOM)
        return;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    AUTO_CLOSE int receiver = ends[0];
    REQUIRE(fd_write_all(ends[1], fuzz->whole, NULL));
    close_at(&ends[1]);

    AUTO(buf) body = {0};
    struct error err = {0};
    for (int passed; frame_receive(receiver, &body, &passed, &err);) {
        REQUIRE(passed == -1 && body.size < fuzz->whole.size);
        read_body(&fuzz->arena, buf_bytes(&body));
    }
    REQUIRE(err.code);
    read_body(&fuzz->arena, fuzz->whole);
}

void fuzz_json(struct fuzz *fuzz)
{
    struct arena *arena = &fuzz->arena;
    json_t *json = json_loadb(fuzz->whole.data, fuzz->whole.size, JSON_DECODE_ANY, NULL);
    for (size_t i = 0; json && i < COUNT(types); i++) {
        struct error err = {0};
        const ProtobufCMessage *message = message_from_json(arena, types[i], json, &err);
        REQUIRE(message || err.code == ERR_INVALID);
        if (!message)
            continue;
        check_packing(arena, message);
        json_t *written = message_to_json(message);
        const ProtobufCMessage *again = message_from_json(arena, types[i], written, NULL);
        REQUIRE(again && bytes_equal(message_bytes(arena, again), message_bytes(arena, message)));
        json_decref(written);
    }
    json_decref(json);
}
