#include "proto/bucket/layout.h"

#include "common/text.h"

#include <string.h>

const char *layout_namespace(struct arena *arena, const char *instance, struct error *err)
{
    if (!instance || !*instance)
        return "default";
    struct strings parts = strings_split(arena, instance, '/');
    EACH (part, &parts)
        if (!**part || **part == '.') {
            error_set(err, ERR_INVALID,
                      "the namespace '%s' cannot be a folder: a part is empty or starts with '.'",
                      instance);
            return NULL;
        }
    return arena_strdup(arena, instance);
}

const char *layout_blob_name(struct arena *arena, const struct digest *blob)
{
    return arena_printf(arena, "blobs/%s", digest_hex(blob).text);
}

bool layout_add_name(struct arena *arena, struct strings *names, const char *word, const char *hex,
                     struct error *err)
{
    if (!*hex || hex[strspn(hex, "0123456789abcdef")] || strlen(hex) > 2 * HASH_HEX_SIZE)
        return true;
    if (names->count >= MAX_LISTED)
        return FAIL(err, ERR_LIMIT, "it lists more than %d objects", MAX_LISTED);
    strings_push(arena, names, arena_printf(arena, "%s/%s", word, hex));
    return true;
}
