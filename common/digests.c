#include "common/digests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct digest) == HASH_SIZE + sizeof(uint64_t), "a digest has no padding");

static int compare(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct digest));
}

struct digests digests_one(const struct digest *digest)
{
    return (struct digests){(struct digest *)digest, 1, 0};
}

void digests_unique(struct digests *list)
{
    if (list->count < 2)
        return;
    qsort(list->items, list->count, sizeof *list->items, compare);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (!digest_equal(&list->items[i], &list->items[kept - 1]))
            list->items[kept++] = list->items[i];
    list->count = kept;
}

bool digests_have(const struct digests *list, const struct digest *digest)
{
    return list->count && bsearch(digest, list->items, list->count, sizeof *digest, compare);
}

struct bytes digest_key(const struct digest *digest)
{
    return BYTES_IN(*digest);
}

const char *digest_text(struct arena *arena, const struct digest *digest)
{
    return arena_printf(arena, "%s/%" PRIu64, digest_hex(digest).text, digest->size);
}
