#include "server/diff/arch.h"

#include "common/text.h"
#include "server/diff/fields.h"

enum {
    LONGEST_NAME = 48,
    PTX_HEAD_SIZE = 4096,
};

/* By the low byte of e_flags. */
static const char *const amd_processors[] = {
    [0x20] = "600",          [0x21] = "601",         [0x22] = "700",
    [0x23] = "701",          [0x24] = "702",         [0x25] = "703",
    [0x26] = "704",          [0x28] = "801",         [0x29] = "802",
    [0x2a] = "803",          [0x2b] = "810",         [0x2c] = "900",
    [0x2d] = "902",          [0x2e] = "904",         [0x2f] = "906",
    [0x30] = "908",          [0x31] = "909",         [0x32] = "90c",
    [0x33] = "1010",         [0x34] = "1011",        [0x35] = "1012",
    [0x36] = "1030",         [0x37] = "1031",        [0x38] = "1032",
    [0x39] = "1033",         [0x3a] = "602",         [0x3b] = "705",
    [0x3c] = "805",          [0x3d] = "1035",        [0x3e] = "1034",
    [0x3f] = "90a",          [0x40] = "940",         [0x41] = "1100",
    [0x42] = "1013",         [0x43] = "1150",        [0x44] = "1103",
    [0x45] = "1036",         [0x46] = "1101",        [0x47] = "1102",
    [0x48] = "1200",         [0x49] = "1250",        [0x4a] = "1151",
    [0x4b] = "941",          [0x4c] = "942",         [0x4e] = "1201",
    [0x4f] = "950",          [0x51] = "9-generic",   [0x52] = "10-1-generic",
    [0x53] = "10-3-generic", [0x54] = "11-generic",  [0x55] = "1152",
    [0x58] = "1153",         [0x59] = "12-generic",  [0x5a] = "1251",
    [0x5b] = "12-5-generic", [0x5f] = "9-4-generic",
};

static const char *amd_arch(struct arena *arena, const GElf_Ehdr *header)
{
    /* From code object 4, which is ABI 2, a feature is unsupported, either way, off or on. */
    static const char *const sramecc[] = {"", "", ":sramecc-", ":sramecc+"};
    static const char *const xnack[] = {"", "", ":xnack-", ":xnack+"};
    unsigned processor = header->e_flags & 0xff;
    unsigned features = header->e_ident[EI_ABIVERSION] >= 2 ? header->e_flags >> 8 : 0;
    if (processor >= COUNT(amd_processors) || !amd_processors[processor])
        return arena_printf(arena, "amdgpu_0x%02x", processor);
    return arena_printf(arena, "gfx%s%s%s", amd_processors[processor], sramecc[features >> 2 & 3],
                        xnack[features & 3]);
}

/* CUDA 13 marks sm_90a and its like with an attribute: format 2, number 9, value 1. */
static bool has_specific_attribute(const struct elf_object *object)
{
    for (size_t i = 0; i < object->count; i++)
        if (text_equal(object->sections[i].name, ".nv.compat"))
            return starts_with(object->sections[i].data, "\x02\x09\x01");
    return false;
}

/* ABI 8 moved the number to the second byte of the flags. */
static const char *cuda_arch(struct arena *arena, const struct elf_object *object)
{
    unsigned flags = object->header.e_flags;
    bool moved = object->header.e_ident[EI_ABIVERSION] >= 8;
    bool specific = flags & (moved ? 0x8 : 0x800) || has_specific_attribute(object);
    return arena_printf(arena, "sm_%u%s", (moved ? flags >> 8 : flags) & 0xff, specific ? "a" : "");
}

const char *arch_of_object(struct arena *arena, const struct elf_object *object)
{
    if (object->header.e_machine == EM_CUDA)
        return cuda_arch(arena, object);
    return object->header.e_machine == EM_AMDGPU ? amd_arch(arena, &object->header) : ARCH_HOST;
}

const char *arch_of_ptx(struct arena *arena, struct bytes text)
{
    static const char directive[] = ".target sm_";
    if (text.size > PTX_HEAD_SIZE)
        text.size = PTX_HEAD_SIZE;
    bool versioned = false;
    for (struct bytes line; bytes_next_line(&text, &line);) {
        versioned |= starts_with(line, ".version ");
        if (!versioned || !starts_with(line, directive))
            continue;
        line = slice_after(line, strlen(directive));
        int length = 0;
        while ((size_t)length < line.size && text_is_word_char(line.data[length]))
            length++;
        return arch_checked(arena,
                            bytes_of(arena_printf(arena, "compute_%.*s", length, line.data)));
    }
    return NULL;
}

const char *arch_of_target(struct arena *arena, struct bytes target)
{
    if (starts_with(target, "host-"))
        return ARCH_HOST;
    if (target.size > 2 * LONGEST_NAME)
        return ARCH_UNKNOWN;
    for (size_t i = 0; i < target.size; i++) {
        struct bytes rest = slice_after(target, i);
        if (starts_with(rest, "-gfx") || starts_with(rest, "-sm_"))
            return arch_checked(arena, slice_after(rest, 1));
    }
    return arch_checked(arena, target);
}

const char *arch_checked(struct arena *arena, struct bytes name)
{
    if (!name.size || name.size > LONGEST_NAME)
        return ARCH_UNKNOWN;
    for (size_t i = 0; i < name.size; i++)
        if (!name.data[i] || (!text_is_word_char(name.data[i]) && !strchr(":+-.", name.data[i])))
            return ARCH_UNKNOWN;
    return arena_copy(arena, name.data, name.size);
}
