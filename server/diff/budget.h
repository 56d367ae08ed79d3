/* What reading one file may cost. A hostile file can point a million entries at the same bytes, or
 * inflate without end, so memory and the bytes that are looked at are paid for beforehand. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

struct budget {
    struct arena *arena;
    uint64_t memory, reading; /* Bytes left. */
};

enum packing {
    PACKING_LZ4,
    PACKING_ZLIB,
    PACKING_ZSTD,
};

struct budget budget_for(struct arena *arena, size_t file_size);
MUST_CHECK bool budget_keep(struct budget *budget, uint64_t size);
MUST_CHECK bool budget_read(struct budget *budget, uint64_t size);
/* Fails unless `packed` inflates to exactly `size` bytes, and those are affordable. */
MUST_CHECK bool budget_inflate(struct budget *budget, enum packing packing, struct bytes packed,
                               uint64_t size, struct bytes *plain);
/* The NUL-terminated string at `offset`, which it borrows. NULL if there is none. */
const char *budget_string(struct budget *budget, struct bytes data, uint64_t offset);
