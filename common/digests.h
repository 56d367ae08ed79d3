/* A list of digests, as a vector in an arena. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

struct digests {
    struct digest *items;
    size_t count, capacity;
};

struct digests digests_one(const struct digest *digest); /* Borrows. */
void digests_unique(struct digests *list);               /* Sorts, and drops repeats. */
/* In a list that digests_unique() has sorted. */
bool digests_have(const struct digests *list, const struct digest *digest);
struct bytes digest_key(const struct digest *digest); /* For a table. Borrows. */
const char *digest_text(struct arena *arena, const struct digest *digest); /* HASH/SIZE */
