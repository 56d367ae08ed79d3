#include "client/cache/chunks.h"

#include <xxhash.h>

enum {
    LEAST_TEXT = 256 << 10,
    LEAST_CHUNK = 64 << 10,
    MOST_CHUNKS = 128,
    LINES_PER_CUT = 512 /* On average, once a chunk has its least size. */
};

struct bytes chunks_next(struct bytes *rest, size_t whole_size)
{
    if (whole_size < LEAST_TEXT) {
        struct bytes all = *rest;
        *rest = (struct bytes){all.data + all.size, 0};
        return all;
    }
    /* Powers of two, so that texts of about one size agree. */
    size_t least = LEAST_CHUNK;
    while (least < whole_size / MOST_CHUNKS + 1)
        least *= 2;
    struct bytes chunk = {rest->data, 0};
    for (struct bytes line; bytes_next_line(rest, &line);) {
        chunk.size += line.size;
        if (chunk.size >= least && XXH3_64bits(line.data, line.size) % LINES_PER_CUT == 0)
            break;
    }
    return chunk;
}
