#include "proto/signed/envelope.h"

#include "common/text.h"
#include "proto/wire/message.h"

#include <endian.h>
#include <zstd.h>

#define VERSION " 1\n"

/* The heading keeps a signature for one kind of file from passing for another. */
static struct bytes signed_text(struct arena *arena, const struct envelope_type *type,
                                const Cubby__Signed *message)
{
    return bytes_of(arena_printf(arena, "%s" VERSION "%s\n%s", type->word, message->signer,
                                 digest_hex_of(field_bytes(message->content)).text));
}

bool envelope_pack(const struct envelope_type *type, const ProtobufCMessage *content,
                   const struct private_key *key, struct buf *out, struct error *err)
{
    AUTO(arena) arena = {0};
    if (protobuf_c_message_get_packed_size(content) > ENVELOPE_MAX_CONTENT)
        return FAIL(err, ERR_LIMIT, "a %s cannot be larger than %d MiB", type->content->short_name,
                    ENVELOPE_MAX_CONTENT >> 20);
    struct bytes plain = message_bytes(&arena, content);
    size_t room = ZSTD_compressBound(plain.size);
    char *frame = arena_alloc(&arena, room);
    size_t size = ZSTD_compress(frame, room, plain.data, plain.size, ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size))
        return FAIL(err, ERR_IO, "cannot compress: %s", ZSTD_getErrorName(size));

    Cubby__Signed message = CUBBY__SIGNED__INIT;
    message.content = field_of((struct bytes){frame, size});
    if (key) {
        message.signer = (char *)key->public.text;
        message.signature =
            field_of(private_key_sign(&arena, key, signed_text(&arena, type, &message)));
    }
    uint32_t length = htole32((uint32_t)protobuf_c_message_get_packed_size(&message.base));
    buf_printf(out, "%s" VERSION, type->word);
    buf_add(out, &length, sizeof length);
    message_pack(&message.base, out);
    return true;
}

static bool has_at(struct bytes file, size_t offset, const char *text)
{
    return file.size >= offset + strlen(text) &&
           memcmp(file.data + offset, text, strlen(text)) == 0;
}

static size_t message_offset(const struct envelope_type *type)
{
    return strlen(type->word) + strlen(VERSION) + sizeof(uint32_t);
}

uint64_t envelope_size(const struct envelope_type *type, struct bytes start)
{
    uint32_t length = 0;
    size_t offset = message_offset(type);
    if (start.size < offset || !has_at(start, 0, type->word) ||
        !has_at(start, strlen(type->word), VERSION))
        return 0;
    memcpy(&length, start.data + offset - sizeof length, sizeof length);
    return offset + le32toh(length);
}

static void *read_content(struct arena *arena, const struct envelope_type *type, struct bytes frame,
                          struct error *err)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.size);
    AUTO_FREE char *plain = size <= ENVELOPE_MAX_CONTENT ? xmalloc(size + 1) : NULL;
    void *content = plain && ZSTD_decompress(plain, size, frame.data, frame.size) == size
                        ? message_unpack(arena, type->content, (struct bytes){plain, size}, NULL)
                        : NULL;
    if (!content)
        error_set(err, ERR_CORRUPT, "it is damaged, or unpacks to more than %d MiB",
                  ENVELOPE_MAX_CONTENT >> 20);
    return content;
}

bool envelope_open(struct arena *arena, const struct envelope_type *type, struct bytes file,
                   const struct keyring *keyring, struct envelope *envelope, struct error *err)
{
    uint64_t size = envelope_size(type, file);
    size_t offset = message_offset(type), word = strlen(type->word);
    if (!size && has_at(file, 0, type->word) && file.size >= offset && has_at(file, word, " ") &&
        file.data[word + 1] > '1' && file.data[word + 1] <= '9' && has_at(file, word + 2, "\n"))
        return FAIL(err, ERR_UNSUPPORTED, "it is in a later format than this release reads");
    if (!size || size > file.size)
        return FAIL(err, ERR_CORRUPT, "it is %s", size ? "cut short" : "not in Cubby's format");
    envelope->bytes = (struct bytes){file.data, size};
    const Cubby__Signed *message = message_unpack(
        arena, &cubby__signed__descriptor, (struct bytes){file.data + offset, size - offset}, NULL);
    if (!message || !public_key_read(arena, *message->signer ? message->signer : UNSIGNED,
                                     &envelope->signer, NULL))
        return FAIL(err, ERR_CORRUPT, "it is damaged");

    bool is_signed = !text_equal(envelope->signer.text, UNSIGNED);
    if (is_signed && !public_key_verifies(&envelope->signer, signed_text(arena, type, message),
                                          field_bytes(message->signature)))
        return FAIL(err, ERR_CORRUPT, "its signature is wrong");
    if (keyring && !keyring_accepts(keyring, envelope->signer.text))
        return is_signed ? FAIL(err, ERR_DENIED, "its signer is not in trust_keys: %s",
                                envelope->signer.text)
                         : FAIL(err, ERR_DENIED, "it is not signed, and trust_keys is set");
    envelope->content_size = ZSTD_getFrameContentSize(message->content.data, message->content.len);
    return (envelope->content = read_content(arena, type, field_bytes(message->content), err));
}
