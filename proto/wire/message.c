#include "proto/wire/message.h"

#include <string.h>

/* Real messages unpack to less than 10 times their size; a run of empty ones to 45 times. */
enum {
    UNPACK_RATIO = 16,
    UNPACK_SLACK = 1 << 20
};

struct budget {
    struct arena *arena;
    size_t left;
};

static void *budget_alloc(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->left)
        return NULL;
    budget->left -= size;
    return arena_alloc(budget->arena, size);
}

static void budget_free(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void message_pack(const ProtobufCMessage *message, struct buf *out)
{
    char *room = buf_reserve(out, protobuf_c_message_get_packed_size(message));
    buf_commit(out, protobuf_c_message_pack(message, (uint8_t *)room));
}

struct bytes message_bytes(struct arena *arena, const ProtobufCMessage *message)
{
    char *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message) + 1);
    return (struct bytes){data, protobuf_c_message_pack(message, (uint8_t *)data)};
}

void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, struct bytes data,
                     struct error *err)
{
    struct budget budget = {arena, data.size * UNPACK_RATIO + UNPACK_SLACK};
    ProtobufCAllocator allocator = {budget_alloc, budget_free, &budget};
    void *message =
        protobuf_c_message_unpack(type, &allocator, data.size, (const uint8_t *)data.data);
    if (!message)
        error_set(err, ERR_INVALID, "malformed %s message", type->short_name);
    return message;
}

void *message_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it needs no field. */
    if (count & (count - 1))
        return items;
    void *larger = arena_alloc(arena, (count ? count * 2 : 1) * size);
    return count ? memcpy(larger, items, count * size) : larger;
}

ProtobufCBinaryData field_of(struct bytes data)
{
    return (ProtobufCBinaryData){data.size, (uint8_t *)data.data};
}

ProtobufCBinaryData field_of_text(const char *text)
{
    return field_of(bytes_of(text ? text : ""));
}

struct bytes field_bytes(ProtobufCBinaryData field)
{
    return (struct bytes){field.len ? (const char *)field.data : "", field.len};
}

const char *field_text(struct arena *arena, ProtobufCBinaryData field)
{
    const char *text = arena_copy(arena, field.data, field.len);
    return strlen(text) == field.len ? text : NULL;
}

Reapi__Digest *reapi_digest_of(struct arena *arena, const struct digest *digest)
{
    Reapi__Digest *message = message_new(arena, &reapi__digest__descriptor);
    message->hash = field_of_text(arena_strdup(arena, digest_hex(digest).text));
    message->size_bytes = (int64_t)digest->size;
    return message;
}

bool reapi_digest_read(const Reapi__Digest *message, struct digest *digest, struct error *err)
{
    if (!message)
        return FAIL(err, ERR_INVALID, "a digest is missing");
    return digest_parse(digest, field_bytes(message->hash), message->size_bytes, err);
}

Local__Blob *local_blob_of(struct arena *arena, const struct digest *digest)
{
    Local__Blob *message = message_new(arena, &local__blob__descriptor);
    message->hash = field_of((struct bytes){arena_copy(arena, digest->hash, HASH_SIZE), HASH_SIZE});
    message->size = digest->size;
    return message;
}

bool local_blob_read(const Local__Blob *message, struct digest *digest, struct error *err)
{
    if (!message || message->hash.len != HASH_SIZE || message->size > INT64_MAX)
        return FAIL(err, ERR_INVALID, "a blob has no valid digest");
    memcpy(digest->hash, message->hash.data, HASH_SIZE);
    digest->size = message->size;
    return true;
}

char *hex_of(struct arena *arena, const uint8_t *hash)
{
    struct digest digest = {0};
    memcpy(digest.hash, hash, HASH_SIZE);
    return arena_strdup(arena, digest_hex(&digest).text);
}

Cubby__File *file_message(struct arena *arena, const char *name, const struct digest *digest)
{
    Cubby__File *file = message_new(arena, &cubby__file__descriptor);
    file->name = arena_strdup(arena, name);
    file->hash = hex_of(arena, digest->hash);
    file->size = digest->size;
    return file;
}

bool file_digest(const Cubby__File *file, struct digest *digest, struct error *err)
{
    return file ? digest_parse(digest, bytes_of(file->hash), (int64_t)file->size, err)
                : FAIL(err, ERR_INVALID, "a digest is missing");
}

void *message_copy(struct arena *arena, const ProtobufCMessage *message)
{
    AUTO(buf) packed = {0};
    message_pack(message, &packed);
    void *copy = message_unpack(arena, message->descriptor, buf_bytes(&packed), NULL);
    return copy ? copy : message_new(arena, message->descriptor);
}
