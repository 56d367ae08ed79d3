/* An ELF file, read with libelf. */
#pragma once

#include "server/diff/element.h"

#include <gelf.h>

struct offsets {
    uint64_t *items;
    size_t count, capacity;
};

struct object_section {
    const char *name; /* Unique. */
    GElf_Shdr header;
    struct bytes data;
    /* The caller sets these where the section's contents are compared as images of their own. */
    bool holds_gpu_code;
    struct offsets containers; /* Where each fatbin or bundle starts. */
};

struct elf_object {
    Elf *elf;
    struct bytes file;
    GElf_Ehdr header;
    struct object_section *sections; /* By index. */
    size_t count, names_index;
};

/* False if `data`, which it borrows, is no well-formed ELF file. */
MUST_CHECK bool object_open(struct elf_object *object, struct budget *budget, struct bytes data);
void elf_object_release(struct elf_object *object); /* Safe on a zeroed object. */
/* The section's contents, if it is not compressed, as a table of symbols or relocations. */
Elf_Data *object_table(const struct elf_object *object, struct budget *budget, size_t index);
/* What lies outside the headers and sections, without the zeros around each stretch. */
MUST_CHECK bool object_loose_bytes(const struct elf_object *object, struct budget *budget,
                                   struct bytes *loose);

/* Everything that a linker sees, apart from GPU code, and any loose bytes. Tables become text that
 * names sections and symbols in place of their numbers. The elements outlive the object. */
MUST_CHECK bool object_elements(const struct elf_object *object, struct budget *budget,
                                struct elements *elements);
