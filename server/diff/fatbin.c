/* NVIDIA's container. It has no published description: this is what CUDA 12 and 13 write. A header
 * is followed by entries, each with a header of its own and a padded payload. */
#include "server/diff/arch.h"
#include "server/diff/fields.h"
#include "server/diff/image.h"

#include <inttypes.h>
#include <stdlib.h>

/* Offsets of fields. */
enum {
    FILE_HEADER_SIZE = 6,
    FILE_BODY_SIZE = 8,
    FILE_HEADER_END = 16,

    ENTRY_KIND = 0,
    ENTRY_HEADER_SIZE = 4,
    ENTRY_PAYLOAD_SIZE = 8,
    ENTRY_PACKED_SIZE = 16,
    ENTRY_VERSION = 24,
    ENTRY_ARCH = 28,
    ENTRY_FLAGS = 40,
    ENTRY_PLAIN_SIZE = 56,
    ENTRY_HEADER_END = 64, /* Options and a name may follow. */
};

enum {
    KIND_PTX = 1,
    KIND_CUBIN = 2,
    KIND_LTO = 8,

    FLAG_ZLIB = 0x1000,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAGS_PACKED = FLAG_ZLIB | FLAG_LZ4 | FLAG_ZSTD,
    FLAG_SCRAMBLED = 0x10000, /* LTO IR is, and so cannot be inflated. */
    FLAG_SPECIFIC = 0x100000, /* sm_90a */
    FLAG_FAMILY = 0x200000,   /* sm_100f */
};

static struct bytes notes_of(struct arena *arena, struct bytes header)
{
    AUTO(buf) notes = {0};
    buf_printf(&notes, "kind 0x%" PRIx64 "\nversion 0x%" PRIx64 "\nflags 0x%" PRIx64 "\n",
               number_at(header, ENTRY_KIND, 4), number_at(header, ENTRY_VERSION, 4),
               number_at(header, ENTRY_FLAGS, 8) & ~(uint64_t)FLAGS_PACKED);
    buf_add(&notes, header.data + ENTRY_HEADER_END, header.size - ENTRY_HEADER_END);
    return (struct bytes){arena_copy(arena, notes.data, notes.size), notes.size};
}

/* A payload that cannot be inflated is compared as it is. */
static struct bytes unpacked(struct budget *budget, struct bytes header, struct bytes payload)
{
    uint64_t flags = number_at(header, ENTRY_FLAGS, 8);
    enum packing packing = flags & FLAG_ZSTD  ? PACKING_ZSTD
                           : flags & FLAG_LZ4 ? PACKING_LZ4
                                              : PACKING_ZLIB;
    struct bytes packed, plain;
    if (flags & FLAGS_PACKED && !(flags & FLAG_SCRAMBLED) &&
        slice_at(payload, 0, number_at(header, ENTRY_PACKED_SIZE, 4), &packed) &&
        budget_inflate(budget, packing, packed, number_at(header, ENTRY_PLAIN_SIZE, 8), &plain))
        return plain;
    return payload;
}

static void add_entry(struct images *images, struct bytes header, struct bytes payload)
{
    struct arena *arena = images->budget.arena;
    uint64_t kind = number_at(header, ENTRY_KIND, 2), flags = number_at(header, ENTRY_FLAGS, 8);
    const char *prefix = kind == KIND_PTX ? "compute" : kind == KIND_LTO ? "lto" : "sm";
    const char *suffix = flags & FLAG_SPECIFIC ? "a" : flags & FLAG_FAMILY ? "f" : "";
    const char *name = kind == KIND_PTX     ? "PTX"
                       : kind == KIND_CUBIN ? "cubin"
                       : kind == KIND_LTO   ? "LTO IR"
                                            : "data";
    struct bytes data = unpacked(&images->budget, header, payload);
    while (kind == KIND_PTX && data.size && !data.data[data.size - 1])
        data.size--;
    images_add(
        images,
        arena_printf(arena, "%s_%" PRIu64 "%s", prefix, number_at(header, ENTRY_ARCH, 4), suffix),
        name, data, notes_of(arena, header));
}

size_t fatbin_read(struct images *images, struct bytes data)
{
    size_t start = number_at(data, FILE_HEADER_SIZE, 2);
    struct bytes body;
    if (start < FILE_HEADER_END ||
        !slice_at(data, start, number_at(data, FILE_BODY_SIZE, 8), &body))
        return 0;
    for (struct bytes rest = body, header, payload; rest.size && !images->overflowed;) {
        if (!slice_at(rest, 0, number_at(rest, ENTRY_HEADER_SIZE, 4), &header) ||
            header.size < ENTRY_HEADER_END ||
            !slice_at(rest, header.size, number_at(rest, ENTRY_PAYLOAD_SIZE, 8), &payload))
            return 0;
        images->overflowed = !budget_keep(&images->budget, header.size);
        if (!images->overflowed)
            add_entry(images, header, payload);
        rest = slice_after(rest, header.size + payload.size);
    }
    return start + body.size;
}

/* Appends the words of a line such as: ".quad 0x00100001ba55ed50,0x0000000000001bb8\n" */
static bool add_words(struct buf *fatbin, struct bytes line)
{
    static const char opening[] = "\".quad ", closing[] = "\\n\"\n";
    /* The newline keeps strtoull() and the search for the next word inside the line. */
    if (!starts_with(line, opening) || line.data[line.size - 1] != '\n')
        return false;
    for (line = slice_after(line, strlen(opening)); starts_with(line, "0x");) {
        char *end;
        uint64_t word = htole64(strtoull(line.data, &end, 16));
        buf_add(fatbin, &word, sizeof word);
        while (*end == ',' || *end == ' ')
            end++;
        line = slice_after(line, (size_t)(end - line.data));
    }
    return bytes_equal(line, bytes_of(closing));
}

static bool declares_length(struct bytes line)
{
    static const char opening[] = "extern const unsigned long long fatbinData[";
    if (!starts_with(line, opening))
        return false;
    line = slice_after(line, strlen(opening));
    while (line.size && line.data[0] >= '0' && line.data[0] <= '9')
        line = slice_after(line, 1);
    return bytes_equal(line, bytes_of("];\n"));
}

bool fatbin_source_read(struct images *images, struct bytes text)
{
    if (!starts_with(text, "#ifndef __SKIP_INTERNAL_FATBINARY_HEADERS\n") ||
        !budget_keep(&images->budget, 3 * (uint64_t)text.size))
        return false;
    AUTO(buf) fatbin = {0};
    AUTO(buf) source = {0};
    for (struct bytes line; bytes_next_line(&text, &line);)
        if (!add_words(&fatbin, line) && !declares_length(line))
            buf_add(&source, line.data, line.size);

    struct arena *arena = images->budget.arena;
    struct bytes host = {arena_copy(arena, source.data, source.size), source.size};
    struct bytes device = {arena_copy(arena, fatbin.data, fatbin.size), fatbin.size};
    images_add(images, ARCH_HOST, NULL, host, (struct bytes){0});
    return images_add_containers(images, device).count > 0;
}
