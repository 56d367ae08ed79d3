/* A client of the local socket. */
#include "support.h"

#include "proto/wire/frame.h"

#include <sys/socket.h>

int local_connect(struct world *world, const struct daemon *daemon, const Local__Session *session)
{
    struct sockaddr_un address;
    AUTO_CLOSE int through = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    PUSH(&world->arena, &world->descriptors, fd);
    assert_true(frame_address(daemon->dir, &address, &through, &world->err));
    assert_int_equal(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    Local__Request request = LOCAL__REQUEST__INIT;
    request.session = (Local__Session *)session;
    if (session)
        assert_int_equal(local_call(world, fd, &request, -1)->error_code, 0);
    return fd;
}

Local__Reply *local_call(struct world *world, int fd, Local__Request *request, int passed)
{
    AUTO(buf) body = {0};
    assert_true(frame_send(fd, &request->base, passed, &world->err));
    assert_true(frame_receive(fd, &body, NULL, &world->err));
    Local__Reply *reply =
        message_unpack(&world->arena, &local__reply__descriptor, buf_bytes(&body), &world->err);
    assert_non_null(reply);
    error_set(&world->err, (enum error_code)reply->error_code, "%s",
              field_text(&world->arena, reply->error_message));
    return reply;
}

Local__Reply *local_simple(struct world *world, int fd, Local__Request__CallCase call)
{
    Local__Empty empty = LOCAL__EMPTY__INIT;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = call;
    request.status = &empty;
    return local_call(world, fd, &request, -1);
}

Local__Blob *inlined_blob(struct world *world, struct bytes data)
{
    struct digest digest = digest_of(data);
    Local__Blob *blob = local_blob_of(&world->arena, &digest);
    blob->inlined = true;
    blob->data = field_of(data);
    return blob;
}

Local__Entry *entry_new(struct world *world, Local__Kind kind, const char *body)
{
    Local__Entry *entry = message_new(&world->arena, &local__entry__descriptor);
    entry->kind = kind;
    entry->body = field_of_text(body);
    return entry;
}

void entry_add(struct world *world, Local__Entry *entry, const char *name, struct bytes data)
{
    Local__File *file = message_new(&world->arena, &local__file__descriptor);
    file->name = (char *)name;
    file->blob = inlined_blob(world, data);
    MESSAGE_ADD(&world->arena, entry, files, file);
}

Local__Put *put_message(struct world *world, const char *key, Local__Entry *entry)
{
    Local__Put *put = message_new(&world->arena, &local__put__descriptor);
    put->key = inlined_blob(world, bytes_of(key))->hash;
    put->entry = entry;
    return put;
}

bool local_put(struct world *world, int fd, const char *key, Local__Entry *entry)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_PUT;
    request.put = put_message(world, key, entry);
    return !local_call(world, fd, &request, -1)->error_code;
}

Local__Reply *local_get(struct world *world, int fd, const char *key, bool shared, uint64_t limit)
{
    Local__Get get = LOCAL__GET__INIT;
    get.key = inlined_blob(world, bytes_of(key))->hash;
    get.shared = shared;
    get.inline_limit = limit;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_GET;
    request.get = &get;
    Local__Reply *reply = local_call(world, fd, &request, -1);
    assert_int_equal(reply->error_code, 0);
    return reply;
}

const char *body_of(struct world *world, const Local__Reply *reply)
{
    return reply->entry ? field_text(&world->arena, reply->entry->body) : "miss";
}

uint64_t local_counter(struct world *world, int fd, const char *name)
{
    const Local__Status *status = local_simple(world, fd, LOCAL__REQUEST__CALL_STATUS)->status;
    for (size_t i = 0; i < status->n_counters; i++)
        if (text_equal(status->counters[i]->name, name))
            return status->counters[i]->value;
    return 0;
}

void assert_fetched(struct world *world, const Local__Reply *reply, const Local__Entry *entry)
{
    Local__Entry bare = *reply->entry;
    assert_true(bare.fetched);
    assert_int_equal(bare.n_sources, 1);
    bare.fetched = false;
    bare.n_sources = 0;
    assert_true(bytes_equal(message_bytes(&world->arena, &bare.base),
                            message_bytes(&world->arena, &entry->base)));
}
