#include "server/diff/budget.h"

#include <lz4.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

enum {
    LEAST_MEMORY = 4 << 20,
    MOST_MEMORY = 256 << 20,
    MEMORY_PER_BYTE = 64,
    READS_PER_BYTE = 6,
};

struct budget budget_for(struct arena *arena, size_t file_size)
{
    uint64_t memory = LEAST_MEMORY + (uint64_t)file_size * MEMORY_PER_BYTE;
    if (memory > MOST_MEMORY)
        memory = MOST_MEMORY;
    return (struct budget){arena, memory, (file_size + memory) * READS_PER_BYTE};
}

static bool pay(uint64_t *left, uint64_t size)
{
    if (size > *left)
        return false;
    *left -= size;
    return true;
}

bool budget_keep(struct budget *budget, uint64_t size)
{
    return pay(&budget->memory, size);
}

bool budget_read(struct budget *budget, uint64_t size)
{
    return pay(&budget->reading, size);
}

static bool inflate_exactly(enum packing packing, struct bytes packed, char *plain, size_t size)
{
    if (packing == PACKING_ZSTD)
        return ZSTD_decompress(plain, size, packed.data, packed.size) == size;
    if (packing == PACKING_LZ4)
        return packed.size <= LZ4_MAX_INPUT_SIZE &&
               LZ4_decompress_safe(packed.data, plain, (int)packed.size, (int)size) == (int)size;
    uLongf made = size;
    uLong used = packed.size;
    if (uncompress2((Bytef *)plain, &made, (const Bytef *)packed.data, &used) != Z_OK)
        return false;
    /* zlib stops at the end of its stream, and only padding may go unseen. */
    while (used < packed.size && !packed.data[used])
        used++;
    return made == size && used == packed.size;
}

bool budget_inflate(struct budget *budget, enum packing packing, struct bytes packed, uint64_t size,
                    struct bytes *plain)
{
    if (!budget_read(budget, packed.size) || !budget_keep(budget, size))
        return false;
    char *data = arena_alloc(budget->arena, size + 1);
    if (!inflate_exactly(packing, packed, data, size))
        return false;
    *plain = (struct bytes){data, size};
    return true;
}

const char *budget_string(struct budget *budget, struct bytes data, uint64_t offset)
{
    if (offset >= data.size)
        return NULL;
    size_t room = data.size - offset < budget->reading ? data.size - offset : budget->reading;
    size_t length = strnlen(data.data + offset, room);
    budget->reading -= length;
    return length < room ? data.data + offset : NULL;
}
