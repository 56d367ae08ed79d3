/* Reads from binary formats that never leave the data. */
#pragma once

#include "common/buf.h"

#include <string.h>

/* The little-endian number of `width` bytes at `offset`; 0 if it lies outside. */
static inline uint64_t number_at(struct bytes data, uint64_t offset, size_t width)
{
    uint64_t value = 0;
    if (offset <= data.size && width <= data.size - offset)
        while (width--)
            value = value << 8 | (uint8_t)data.data[offset + width];
    return value;
}

MUST_CHECK static inline bool slice_at(struct bytes data, uint64_t offset, uint64_t size,
                                       struct bytes *slice)
{
    if (!data.data || offset > data.size || size > data.size - offset)
        return false;
    *slice = (struct bytes){data.data + offset, size};
    return true;
}

/* `data` holds at least `size` bytes. */
static inline struct bytes slice_after(struct bytes data, size_t size)
{
    return (struct bytes){data.data + size, data.size - size};
}

static inline bool starts_with(struct bytes data, const char *magic)
{
    return data.size >= strlen(magic) && memcmp(data.data, magic, strlen(magic)) == 0;
}
