/* Helpers for protobuf-c messages. Messages are built and unpacked in an arena, and never freed one
 * by one. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

#include <ledger.pb-c.h>
#include <local.pb-c.h>
#include <reapi.pb-c.h>
#include <string.h>

/* A message with its defaults. */
__attribute__((returns_nonnull)) void *message_new(struct arena *arena,
                                                   const ProtobufCMessageDescriptor *type);
void message_pack(const ProtobufCMessage *message, struct buf *out); /* Appends. */
struct bytes message_bytes(struct arena *arena, const ProtobufCMessage *message);
/* NULL if `data` is malformed, or would take far more memory than its size accounts for. */
MUST_CHECK void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type,
                                struct bytes data, struct error *err);

/* A deep copy. */
__attribute__((returns_nonnull)) void *message_copy(struct arena *arena,
                                                    const ProtobufCMessage *message);

/* Adds to a repeated field that nothing else has filled. */
#define MESSAGE_ADD(arena, message, field, ...)                                                    \
    do {                                                                                           \
        (message)->field =                                                                         \
            message_grow(arena, (message)->field, (message)->n_##field, sizeof *(message)->field); \
        (message)->field[(message)->n_##field] = (__VA_ARGS__);                                    \
        (message)->n_##field++;                                                                    \
    } while (0)
/* The same for a field of pointers in an unpacked message, which has no room to spare. */
#define MESSAGE_APPEND(arena, message, field, item)                                                \
    do {                                                                                           \
        size_t size_ = (message)->n_##field * sizeof(void *);                                      \
        void *longer_ = arena_alloc(arena, size_ + sizeof(void *));                                \
        (message)->field = size_ ? memcpy(longer_, (message)->field, size_) : longer_;             \
        (message)->field[(message)->n_##field++] = (item);                                         \
    } while (0)

__attribute__((returns_nonnull)) void *message_grow(struct arena *arena, void *items, size_t count,
                                                    size_t size);

/* Conversions of `bytes` fields. These three borrow. */
ProtobufCBinaryData field_of(struct bytes data);
ProtobufCBinaryData field_of_text(const char *text);
struct bytes field_bytes(ProtobufCBinaryData field);
const char *field_text(struct arena *arena,
                       ProtobufCBinaryData field); /* NULL if it holds a NUL. */

Reapi__Digest *reapi_digest_of(struct arena *arena, const struct digest *digest);
MUST_CHECK bool reapi_digest_read(const Reapi__Digest *message, struct digest *digest,
                                  struct error *err);
Local__Blob *local_blob_of(struct arena *arena, const struct digest *digest);
MUST_CHECK bool local_blob_read(const Local__Blob *message, struct digest *digest,
                                struct error *err);

char *hex_of(struct arena *arena, const uint8_t *hash);
Cubby__File *file_message(struct arena *arena, const char *name, const struct digest *digest);
MUST_CHECK bool file_digest(const Cubby__File *file, struct digest *digest, struct error *err);
