#include "common/text.h"
#include "server/diff/fields.h"
#include "server/diff/object.h"

#include <inttypes.h>
#include <stdlib.h>

struct symbol {
    const char *name;
    GElf_Sym entry;
    const struct object_section *section; /* NULL if it is in none. */
};

struct relocation {
    GElf_Rela entry;
    const struct symbol *symbol;
};

struct relocations {
    struct relocation *items;
    size_t count, capacity;
};

struct listing {
    const struct elf_object *object;
    struct budget *budget;
    struct elements *elements;
    size_t symbols_index;
    VEC(struct symbol) symbols;
    struct relocations *relocations; /* By the index of the section that they change. */
    struct buf text;                 /* Of the element in hand. */
    bool too_dear;
};

static void listing_release(struct listing *listing)
{
    buf_release(&listing->text);
}

PRINTF(2, 3) static void print(struct listing *listing, const char *format, ...)
{
    if (listing->too_dear)
        return;
    size_t before = listing->text.size;
    va_list args;
    va_start(args, format);
    buf_vprintf(&listing->text, format, args);
    va_end(args);
    listing->too_dear = !budget_keep(listing->budget, listing->text.size - before);
}

static struct bytes take_text(struct listing *listing)
{
    struct bytes text = buf_bytes(&listing->text);
    text.data = arena_copy(listing->budget->arena, text.data, text.size);
    buf_clear(&listing->text);
    return text;
}

static bool add(struct listing *listing, struct element element)
{
    return !listing->too_dear && elements_add(listing->budget, listing->elements, element);
}

static const struct object_section *section_at(const struct listing *listing, size_t index)
{
    return index && index < listing->object->count ? &listing->object->sections[index] : NULL;
}

static bool holds_relocations(const struct object_section *section)
{
    return section->header.sh_type == SHT_RELA || section->header.sh_type == SHT_REL;
}

/* A name alone proves nothing: relocations count as what they change. */
static bool is_debug(const struct listing *listing, const struct object_section *section)
{
    if (section && holds_relocations(section))
        section = section_at(listing, section->header.sh_info);
    return section && section->header.sh_type == SHT_PROGBITS &&
           !(section->header.sh_flags & SHF_ALLOC) && text_starts(section->name, ".debug_");
}

/* Fatbins move when one before them grows, so their starts are counted and not measured. */
static void print_offset(struct listing *listing, const struct object_section *section,
                         uint64_t offset)
{
    for (size_t i = 0; section && i < section->containers.count; i++)
        if (section->containers.items[i] == offset) {
            print(listing, " container %zu", i + 1);
            return;
        }
    print(listing, (int64_t)offset < 0 ? " -0x%" PRIx64 : " +0x%" PRIx64,
          (int64_t)offset < 0 ? -offset : offset);
}

static Elf_Data *extended_indexes(struct listing *listing)
{
    for (size_t i = 1; i < listing->object->count; i++) {
        const GElf_Shdr *header = &listing->object->sections[i].header;
        if (header->sh_type == SHT_SYMTAB_SHNDX && header->sh_link == listing->symbols_index)
            return object_table(listing->object, listing->budget, i);
    }
    return NULL;
}

static bool read_symbols(struct listing *listing)
{
    const struct elf_object *object = listing->object;
    for (size_t i = 1; i < object->count; i++) {
        GElf_Word type = object->sections[i].header.sh_type;
        if (type == SHT_SYMTAB || (type == SHT_DYNSYM && !listing->symbols_index))
            listing->symbols_index = i;
    }
    if (!listing->symbols_index)
        return true;
    const struct object_section *names =
        section_at(listing, object->sections[listing->symbols_index].header.sh_link);
    Elf_Data *table = object_table(object, listing->budget, listing->symbols_index);
    Elf_Data *indexes = extended_indexes(listing);
    if (!names || !table)
        return false;

    AUTO(table) seen = {0};
    struct symbol symbol;
    Elf32_Word extended = 0;
    for (int i = 0; gelf_getsymshndx(table, indexes, i, &symbol.entry, &extended); i++) {
        size_t index = symbol.entry.st_shndx;
        symbol.section = section_at(listing, index == SHN_XINDEX     ? extended
                                             : index < SHN_LORESERVE ? index
                                                                     : 0);
        const char *name = GELF_ST_TYPE(symbol.entry.st_info) == STT_SECTION && symbol.section
                               ? symbol.section->name
                               : budget_string(listing->budget, names->data, symbol.entry.st_name);
        symbol.name = unique_name(listing->budget, &seen, name);
        if (!symbol.name || !budget_keep(listing->budget, 4 * sizeof symbol))
            return false;
        PUSH(listing->budget->arena, &listing->symbols, symbol);
    }
    return true;
}

static void print_symbols(struct listing *listing)
{
    EACH (symbol, &listing->symbols) {
        const GElf_Sym *entry = &symbol->entry;
        if (GELF_ST_TYPE(entry->st_info) == STT_FILE ||
            (GELF_ST_BIND(entry->st_info) == STB_LOCAL && is_debug(listing, symbol->section)))
            continue;
        print(listing, "%s: type %u, binding %u, other %u, in ", symbol->name,
              GELF_ST_TYPE(entry->st_info), GELF_ST_BIND(entry->st_info), entry->st_other);
        if (symbol->section)
            print(listing, "%s", symbol->section->name);
        else
            print(listing, "0x%x", entry->st_shndx);
        print_offset(listing, symbol->section, entry->st_value);
        if (!symbol->section || !symbol->section->holds_gpu_code)
            print(listing, ", size %" PRIu64, entry->st_size);
        print(listing, "\n");
    }
}

/* Where the place in a section is left out, code that only moved stays the same. */
static void print_relocation(struct listing *listing, const struct relocation *relocation,
                             uint64_t base, bool with_place)
{
    const GElf_Rela *entry = &relocation->entry;
    bool to_section = GELF_ST_TYPE(relocation->symbol->entry.st_info) == STT_SECTION;
    print(listing, "at 0x%" PRIx64 ": type %" PRIu64 " to %s", entry->r_offset - base,
          (uint64_t)GELF_R_TYPE(entry->r_info), relocation->symbol->name);
    if (with_place || !to_section)
        print_offset(listing, to_section ? relocation->symbol->section : NULL,
                     (uint64_t)entry->r_addend);
    print(listing, "\n");
}

static bool relocation_at(Elf_Data *table, int index, GElf_Rela *entry)
{
    GElf_Rel plain;
    if (table->d_type == ELF_T_RELA)
        return gelf_getrela(table, index, entry);
    if (!gelf_getrel(table, index, &plain))
        return false;
    *entry = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static bool read_relocations(struct listing *listing, size_t index)
{
    size_t target = listing->object->sections[index].header.sh_info;
    Elf_Data *table = object_table(listing->object, listing->budget, index);
    if (!table || target >= listing->object->count)
        return false;
    struct relocation relocation;
    for (int i = 0; relocation_at(table, i, &relocation.entry); i++) {
        size_t symbol = GELF_R_SYM(relocation.entry.r_info);
        if (symbol >= listing->symbols.count ||
            !budget_keep(listing->budget, 4 * sizeof relocation))
            return false;
        relocation.symbol = &listing->symbols.items[symbol];
        PUSH(listing->budget->arena, &listing->relocations[target], relocation);
        print_relocation(listing, &relocation, 0, true);
    }
    return true;
}

static bool add_headers(struct listing *listing)
{
    const GElf_Ehdr *file = &listing->object->header;
    print(listing, "class %u, byte order %u, ABI %u.%u\ntype %u, machine %u, flags 0x%x\n",
          file->e_ident[EI_CLASS], file->e_ident[EI_DATA], file->e_ident[EI_OSABI],
          file->e_ident[EI_ABIVERSION], file->e_type, file->e_machine, file->e_flags);
    for (size_t i = 1; i < listing->object->count; i++) {
        const struct object_section *section = section_at(listing, i);
        const GElf_Shdr *header = &section->header;
        if (is_debug(listing, section) ||
            (section->holds_gpu_code && header->sh_flags == SHF_EXCLUDE))
            continue;
        print(listing,
              "%s: type 0x%x, flags 0x%" PRIx64 ", aligned to %" PRIu64 ", entries of %" PRIu64,
              section->name, header->sh_type, header->sh_flags, header->sh_addralign,
              header->sh_entsize);
        if (section_at(listing, header->sh_link))
            print(listing, ", with %s", section_at(listing, header->sh_link)->name);
        if (holds_relocations(section) && section_at(listing, header->sh_info))
            print(listing, ", for %s", section_at(listing, header->sh_info)->name);
        if (header->sh_type == SHT_GROUP && header->sh_info < listing->symbols.count)
            print(listing, ", for %s", listing->symbols.items[header->sh_info].name);
        print(listing, "\n");
    }
    return add(listing, (struct element){.name = "ELF headers", .data = take_text(listing)});
}

static bool add_section(struct listing *listing, size_t index)
{
    const struct elf_object *object = listing->object;
    const struct object_section *section = &object->sections[index];
    const GElf_Shdr *header = &section->header;
    bool holds_names = header->sh_type == SHT_STRTAB && !(header->sh_flags & SHF_ALLOC) &&
                       (index == object->names_index ||
                        index == object->sections[listing->symbols_index].header.sh_link);
    if (section->holds_gpu_code || holds_names)
        return true;

    struct element element = {.name = section->name, .is_debug = is_debug(listing, section)};
    if (index == listing->symbols_index) {
        print_symbols(listing);
    } else if (holds_relocations(section) && header->sh_link == listing->symbols_index &&
               !element.is_debug) {
        if (!read_relocations(listing, index))
            return false;
    } else if (section->data.size != header->sh_size) {
        print(listing, "%" PRIu64 " bytes without contents\n", header->sh_size);
    }
    element.data = listing->text.size ? take_text(listing) : section->data;
    return add(listing, element);
}

static bool add_loose_bytes(struct listing *listing)
{
    struct element element = {.name = "outside all sections"};
    return object_loose_bytes(listing->object, listing->budget, &element.data) &&
           (!element.data.size || add(listing, element));
}

static int compare_relocations(const void *left, const void *right)
{
    const GElf_Rela *first = &((const struct relocation *)left)->entry;
    const GElf_Rela *second = &((const struct relocation *)right)->entry;
    if (first->r_offset != second->r_offset)
        return first->r_offset < second->r_offset ? -1 : 1;
    return (first->r_info > second->r_info) - (first->r_info < second->r_info);
}

static void print_relocations_in(struct listing *listing, const struct relocations *sorted,
                                 const GElf_Sym *symbol)
{
    size_t low = 0;
    BISECT(low, sorted->count, middle, sorted->items[middle].entry.r_offset < symbol->st_value);
    for (; low < sorted->count &&
           sorted->items[low].entry.r_offset - symbol->st_value < symbol->st_size;
         low++)
        print_relocation(listing, &sorted->items[low], symbol->st_value, false);
}

static bool add_symbol(struct listing *listing, const struct symbol *symbol)
{
    const struct object_section *section = symbol->section;
    struct element element = {.name = symbol->name, .is_symbol = true};
    if (!section || section->holds_gpu_code || !symbol->entry.st_size ||
        GELF_ST_TYPE(symbol->entry.st_info) == STT_SECTION)
        return true;
    if (!slice_at(section->data, symbol->entry.st_value - section->header.sh_addr,
                  symbol->entry.st_size, &element.data))
        print(listing, "%" PRIu64 " bytes without contents\n", symbol->entry.st_size);
    print_relocations_in(listing, &listing->relocations[section - listing->object->sections],
                         &symbol->entry);
    element.notes = take_text(listing);
    return add(listing, element);
}

bool object_elements(const struct elf_object *object, struct budget *budget,
                     struct elements *elements)
{
    AUTO(listing) listing = {.object = object, .budget = budget, .elements = elements};
    listing.relocations = arena_alloc(budget->arena, object->count * sizeof *listing.relocations);
    if (!read_symbols(&listing) || !add_headers(&listing) || !add_loose_bytes(&listing))
        return false;
    for (size_t i = 1; i < object->count; i++)
        if (!add_section(&listing, i))
            return false;
    for (size_t i = 0; i < object->count; i++)
        if (listing.relocations[i].count)
            qsort(listing.relocations[i].items, listing.relocations[i].count,
                  sizeof(struct relocation), compare_relocations);
    EACH (symbol, &listing.symbols)
        if (!add_symbol(&listing, symbol))
            return false;
    return true;
}
