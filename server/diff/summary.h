/* One sentence on how two files differ. */
#pragma once

#include "server/diff/image.h"

#include <trust.pb-c.h>

/* The same image in both files. One of the two may be NULL. */
struct pair {
    const struct image *left, *right;
    bool same;
    bool debug_only; /* It is the host's, and differs only in debug information. */
};

struct pairs {
    struct pair *items;
    size_t count, capacity;
};

/* Sets `summary` and `archs`, for files that are not equal. */
void summary_write(struct arena *arena, Cubby__Diff *diff, const struct pairs *pairs,
                   struct bytes left, struct bytes right);
