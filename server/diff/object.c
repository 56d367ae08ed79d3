#include "server/diff/object.h"

#include "server/diff/fields.h"

#include <stdlib.h>

static bool read_sections(struct elf_object *object, struct bytes data)
{
    for (size_t i = 0; i < object->count; i++) {
        struct object_section *section = &object->sections[i];
        GElf_Shdr *header = &section->header;
        if (!gelf_getshdr(elf_getscn(object->elf, i), header))
            return false;
        /* A cubin's memory spaces have types of their own, and sizes but no contents. */
        if (header->sh_type != SHT_NULL && header->sh_type != SHT_NOBITS &&
            !slice_at(data, header->sh_offset, header->sh_size, &section->data) &&
            object->header.e_machine != EM_CUDA)
            return false;
    }
    return true;
}

/* elf_strptr() is not used: it would inflate a compressed table of any size. */
static bool name_sections(struct elf_object *object, struct budget *budget)
{
    AUTO(table) seen = {0};
    struct bytes names = object->sections[object->names_index].data;
    for (size_t i = 0; i < object->count; i++) {
        struct object_section *section = &object->sections[i];
        section->name =
            unique_name(budget, &seen, budget_string(budget, names, section->header.sh_name));
        if (!section->name)
            return false;
    }
    return true;
}

/* libelf allocates for every section as it opens a file, so they are paid for first. */
static bool pay_for_sections(struct budget *budget, struct bytes data)
{
    enum {
        COST_OF_SECTION = 512
    };
    bool wide = number_at(data, EI_CLASS, 1) == ELFCLASS64;
    if (number_at(data, EI_DATA, 1) != ELFDATA2LSB)
        return budget_keep(budget, data.size / sizeof(Elf32_Shdr) * COST_OF_SECTION);
    uint64_t count =
        number_at(data, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum), 2);
    if (!count && wide)
        count = number_at(
            data, number_at(data, offsetof(Elf64_Ehdr, e_shoff), 8) + offsetof(Elf64_Shdr, sh_size),
            8);
    else if (!count)
        count = data.size / sizeof(Elf32_Shdr);
    return count < data.size && budget_keep(budget, count * COST_OF_SECTION);
}

bool object_open(struct elf_object *object, struct budget *budget, struct bytes data)
{
    if (!starts_with(data, ELFMAG) || !pay_for_sections(budget, data) ||
        elf_version(EV_CURRENT) == EV_NONE)
        return false;
    object->file = data;
    object->elf = elf_memory((char *)data.data, data.size);
    if (!object->elf || !gelf_getehdr(object->elf, &object->header) ||
        elf_getshdrnum(object->elf, &object->count) != 0 ||
        elf_getshdrstrndx(object->elf, &object->names_index) != 0 ||
        object->names_index >= object->count)
        return false;
    object->sections = arena_alloc(budget->arena, object->count * sizeof *object->sections);
    return read_sections(object, data) && name_sections(object, budget);
}

void elf_object_release(struct elf_object *object)
{
    elf_end(object->elf);
    object->elf = NULL;
}

Elf_Data *object_table(const struct elf_object *object, struct budget *budget, size_t index)
{
    const GElf_Shdr *header = &object->sections[index].header;
    /* libelf copies a table that is misaligned or in the other byte order. */
    if (header->sh_flags & SHF_COMPRESSED || !budget_keep(budget, header->sh_size))
        return NULL;
    return elf_getdata(elf_getscn(object->elf, index), NULL);
}

static int by_start(const void *left, const void *right)
{
    const char *first = ((const struct bytes *)left)->data,
               *second = ((const struct bytes *)right)->data;
    return (first > second) - (first < second);
}

static void add_without_padding(struct buf *out, const char *start, const char *end)
{
    while (start < end && !*start)
        start++;
    while (start < end && !end[-1])
        end--;
    if (start < end)
        buf_add(out, start, (size_t)(end - start));
}

bool object_loose_bytes(const struct elf_object *object, struct budget *budget, struct bytes *loose)
{
    AUTO(arena) scratch = {0};
    VEC(struct bytes) known = {0};
    const struct {
        uint64_t offset;
        Elf_Type type;
        size_t count;
    } headers[] = {{0, ELF_T_EHDR, 1},
                   {object->header.e_phoff, ELF_T_PHDR, object->header.e_phnum},
                   {object->header.e_shoff, ELF_T_SHDR, object->count}};
    struct bytes table;
    for (size_t i = 0; i < COUNT(headers); i++)
        if (slice_at(object->file, headers[i].offset,
                     gelf_fsize(object->elf, headers[i].type, headers[i].count, EV_CURRENT),
                     &table))
            PUSH(&scratch, &known, table);
    for (size_t i = 0; i < object->count; i++)
        if (object->sections[i].data.size)
            PUSH(&scratch, &known, object->sections[i].data);
    PUSH(&scratch, &known, slice_after(object->file, object->file.size));
    qsort(known.items, known.count, sizeof *known.items, by_start);

    if (!budget_read(budget, object->file.size))
        return false;
    AUTO(buf) found = {0};
    const char *reached = object->file.data;
    EACH (part, &known) {
        add_without_padding(&found, reached, part->data);
        if (reached < part->data + part->size)
            reached = part->data + part->size;
    }
    if (!budget_keep(budget, found.size))
        return false;
    *loose = (struct bytes){arena_copy(budget->arena, found.data, found.size), found.size};
    return true;
}
