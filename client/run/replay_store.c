#include "client/run/replay_store.h"

#include "common/file.h"
#include "common/sync.h"
#include "proto/wire/launch.h"

#include <unistd.h>

static bool keep_blob(struct replay_store *self, const Local__Blob *blob, struct bytes data,
                      struct error *err)
{
    return file_write(
        arena_printf(self->arena, "/" REPLAY_FILES "/%s", hex_of(self->arena, blob->hash.data)),
        data, 0666, err);
}

static bool keep_file(struct replay_store *self, const Local__Blob *blob, int fd, struct error *err)
{
    AUTO(buf) data = {0};
    return (lseek(fd, 0, SEEK_SET) == 0 || FAIL_ERRNO(err, "cannot read an output")) &&
           fd_read_all(fd, &data, err) && keep_blob(self, blob, buf_bytes(&data), err);
}

static bool keep_result(struct replay_store *self, const Local__Put *put, struct error *err)
{
    Local__Put *copy = put->entry->kind == LOCAL__KIND__KIND_RESULT
                           ? message_unpack(self->arena, &local__put__descriptor,
                                            message_bytes(self->arena, &put->base), err)
                           : NULL;
    for (size_t i = 0; copy && i < copy->entry->n_files; i++) {
        Local__Blob *blob = copy->entry->files[i]->blob;
        if (blob->inlined && !keep_blob(self, blob, field_bytes(blob->data), err))
            return false;
        blob->inlined = false;
        blob->data = (ProtobufCBinaryData){0};
    }
    HOLD(&self->lock);
    if (copy)
        MESSAGE_ADD(self->arena, &self->replayed, results, copy);
    return true;
}

static Local__Entry *entry_at(const struct replay_store *self, ProtobufCBinaryData key)
{
    for (size_t i = 0; i < self->guidance->n_given; i++)
        if (bytes_equal(field_bytes(self->guidance->given[i]->key), field_bytes(key)))
            return self->guidance->given[i]->entry;
    for (size_t i = 0; i < self->replay->n_pointers; i++) {
        const Local__Put *put = self->replay->pointers[i];
        /* A result here would be the client's word again. */
        if (bytes_equal(field_bytes(put->key), field_bytes(key)) && put->entry &&
            put->entry->kind == LOCAL__KIND__KIND_POINTER)
            return put->entry;
    }
    return NULL;
}

bool replay_store_answer(void *context, const Local__Request *request, int passed,
                         Local__Reply *reply, struct error *err)
{
    struct replay_store *self = context;
    switch (request->call_case) {
    case LOCAL__REQUEST__CALL_GET:
        reply->entry = entry_at(self, request->get->key);
        return true;
    case LOCAL__REQUEST__CALL_PUT:
        return keep_result(self, request->put, err);
    case LOCAL__REQUEST__CALL_STORE:
        return keep_file(self, request->store, passed, err);
    default:
        return FAIL(err, ERR_UNSUPPORTED, "a replay has no store");
    }
}
