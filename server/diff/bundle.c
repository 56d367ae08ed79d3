/* Clang's containers: the offload bundle, its compressed form, and the new driver's offload
 * binary. */
#include "server/diff/arch.h"
#include "server/diff/fields.h"
#include "server/diff/image.h"

/* After the magic comes a count. Each entry is its code's offset and size, then its target's length
 * and text. All numbers have 64 bits. */
size_t bundle_read(struct images *images, struct bytes data)
{
    size_t at = strlen(BUNDLE_MAGIC) + 8, end = at;
    uint64_t count = number_at(data, strlen(BUNDLE_MAGIC), 8);
    if (at > data.size || count > MOST_IMAGES)
        return 0;
    while (count--) {
        uint64_t offset = number_at(data, at, 8);
        struct bytes code, target;
        if (!slice_at(data, at + 24, number_at(data, at + 16, 8), &target) ||
            !slice_at(data, offset, number_at(data, at + 8, 8), &code))
            return 0;
        at += 24 + target.size;
        if (!code.size)
            continue;
        images_add(images, arch_of_target(images->budget.arena, target), NULL, code, target);
        if (end < offset + code.size)
            end = offset + code.size;
    }
    return end > at ? end : at;
}

/* The magic, a 16-bit version and method, the whole size (not in version 1), the plain size, and a
 * 64-bit hash. Sizes have 32 bits before version 3. */
size_t compressed_bundle_read(struct images *images, struct bytes data)
{
    uint64_t version = number_at(data, 4, 2), method = number_at(data, 6, 2);
    size_t width = version < 3 ? 4 : 8;
    size_t plain_size_at = version == 1 ? 8 : 8 + width, start = plain_size_at + width + 8;
    uint64_t size = version == 1 ? data.size : number_at(data, 8, width);
    struct bytes packed, plain;
    if (version < 1 || version > 3 || method > 1 || size < start ||
        !slice_at(data, start, size - start, &packed) ||
        !budget_inflate(&images->budget, method ? PACKING_ZSTD : PACKING_ZLIB, packed,
                        number_at(data, plain_size_at, width), &plain))
        return 0;
    images_add_containers(images, plain);
    return size;
}

/* Offsets of fields in an offload binary. */
enum {
    HEADER_VERSION = 4,
    HEADER_SIZE = 8,
    HEADER_ENTRIES = 16,
    HEADER_COUNT = 24, /* Version 1 has one entry, and its size here. */
    HEADER_END = 32,

    ENTRY_STRINGS = 8,
    ENTRY_STRING_COUNT = 16,
    ENTRY_IMAGE = 24,
    ENTRY_IMAGE_SIZE = 32,
    ENTRY_END = 40,

    MOST_STRINGS = 64,
};

/* An entry's strings are pairs of offsets. Version 2 adds the value's size to each. */
static bool read_strings(struct images *images, struct bytes binary, struct bytes entry,
                         const char **arch, struct bytes *notes)
{
    struct budget *budget = &images->budget;
    size_t stride = number_at(binary, HEADER_VERSION, 4) == 1 ? 16 : 24;
    uint64_t count = number_at(entry, ENTRY_STRING_COUNT, 8);
    struct strings lines = {0};
    struct bytes table;
    if (count > MOST_STRINGS ||
        !slice_at(binary, number_at(entry, ENTRY_STRINGS, 8), count * stride, &table))
        return false;
    for (size_t at = 0; at < table.size; at += stride) {
        const char *key = budget_string(budget, binary, number_at(table, at, 8));
        const char *value = budget_string(budget, binary, number_at(table, at + 8, 8));
        if (!key || !value || !budget_keep(budget, 2 * (stride + strlen(key) + strlen(value))))
            return false;
        if (strcmp(key, "arch") == 0)
            *arch = arch_checked(budget->arena, bytes_of(value));
        strings_push(budget->arena, &lines, arena_printf(budget->arena, "%s=%s\n", key, value));
    }
    strings_sort(&lines);
    *notes = bytes_of(strings_join(budget->arena, &lines, ""));
    return true;
}

size_t offload_binary_read(struct images *images, struct bytes data)
{
    uint64_t version = number_at(data, HEADER_VERSION, 4);
    uint64_t count = version == 1 ? 1 : number_at(data, HEADER_COUNT, 8);
    struct bytes binary, entries;
    if (version < 1 || version > 2 || count > MOST_IMAGES ||
        !slice_at(data, 0, number_at(data, HEADER_SIZE, 8), &binary) || binary.size < HEADER_END ||
        !slice_at(binary, number_at(data, HEADER_ENTRIES, 8), count * ENTRY_END, &entries))
        return 0;
    for (; entries.size && !images->overflowed; entries = slice_after(entries, ENTRY_END)) {
        const char *arch = ARCH_UNKNOWN;
        struct bytes code, notes;
        if (!slice_at(binary, number_at(entries, ENTRY_IMAGE, 8),
                      number_at(entries, ENTRY_IMAGE_SIZE, 8), &code) ||
            !read_strings(images, binary, entries, &arch, &notes))
            return 0;
        images_add(images, arch, NULL, code, notes);
    }
    return binary.size;
}
