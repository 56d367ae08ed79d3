/* Where events are, as queries find them. Private to storage/. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct place {
    uint64_t serial, offset;
};

struct span {
    uint64_t after, before; /* Exclusive. */
    bool oldest_first;
};

/* The first matches in a span's order. Fewer than `limit` means that there are no more. */
struct places {
    struct place *items;
    size_t count, limit;
};
