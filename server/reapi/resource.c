#include "server/reapi/resource.h"

#include "common/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_NAME_SIZE = 4096,
    MAX_SIZE_DIGITS = 18,
};

struct cursor {
    struct strings parts;
    size_t next;
};

static const char *take(struct cursor *cursor)
{
    return cursor->next < cursor->parts.count ? cursor->parts.items[cursor->next++] : "";
}

static bool malformed(bool upload, struct error *err)
{
    return FAIL(err, ERR_INVALID, "a resource name must be [INSTANCE/]%sblobs/HASH/SIZE",
                upload ? "uploads/UUID/" : "");
}

bool resource_parse(struct resource *resource, struct arena *arena, struct bytes name, bool upload,
                    struct error *err)
{
    if (name.size > MAX_NAME_SIZE || memchr(name.data, '\0', name.size))
        return malformed(upload, err);
    struct cursor cursor = {strings_split(arena, arena_copy(arena, name.data, name.size), '/'), 0};
    struct strings instance = {0};
    const char *word = "";
    while (cursor.next < cursor.parts.count &&
           !text_matches(word = take(&cursor), LIST("uploads", "blobs", "compressed-blobs")))
        if (*word)
            strings_push(arena, &instance, word);
    resource->instance = strings_join(arena, &instance, "/");

    if (upload != text_equal(word, "uploads") || (upload && !*take(&cursor)))
        return malformed(upload, err);
    if (upload)
        word = take(&cursor);
    resource->zstd = text_equal(word, "compressed-blobs");
    if (!resource->zstd && !text_equal(word, "blobs"))
        return malformed(upload, err);
    if (resource->zstd && !text_equal(take(&cursor), "zstd"))
        return FAIL(err, ERR_INVALID, "the only compressor here is zstd");
    const char *hash = take(&cursor);
    if (text_equal(hash, "sha256"))
        hash = take(&cursor);
    const char *size = take(&cursor);
    if (!*size || size[strspn(size, "0123456789")] || strlen(size) > MAX_SIZE_DIGITS ||
        (!upload && cursor.next < cursor.parts.count))
        return malformed(upload, err);
    return digest_parse(&resource->digest, bytes_of(hash), strtoll(size, NULL, 10), err);
}
