/* What the reading and the writing of a table of fetches share. docs/storage.md has the format. */
#pragma once

#include "common/buf.h"

#include <endian.h>
#include <string.h>

/* The first byte of a frame's payload. */
enum block_kind {
    BLOCK_FETCHES = 'f',
    BLOCK_READERS = 'r',
    BLOCK_DIRECTORY = 'd',
};

static inline void varint_add(struct buf *out, uint64_t number)
{
    char *room = buf_reserve(out, 10);
    size_t size = 0;
    for (; number >= 0x80; number >>= 7)
        room[size++] = (char)(number | 0x80);
    room[size++] = (char)number;
    buf_commit(out, size);
}

/* These two move `rest` on, and fail at its end. */
static inline bool varint_take(struct bytes *rest, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; rest->size && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*rest->data++;
        rest->size--;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static inline bool bytes_take(struct bytes *rest, uint64_t size, struct bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct bytes){rest->data, size};
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return true;
}

/* The start of an id, as a number that sorts like it. */
static inline uint64_t prefix_of(const void *hash)
{
    uint64_t prefix;
    memcpy(&prefix, hash, sizeof prefix);
    return be64toh(prefix);
}
