#include "server/diff/image.h"

#include "common/text.h"
#include "server/diff/arch.h"
#include "server/diff/excerpt.h"
#include "server/diff/fields.h"

enum {
    DEEPEST_CONTAINER = 3
};

static const struct container {
    const char *magic;
    size_t (*read)(struct images *images, struct bytes data);
} containers[] = {
    {FATBIN_MAGIC, fatbin_read},
    {BUNDLE_MAGIC, bundle_read},
    {COMPRESSED_BUNDLE_MAGIC, compressed_bundle_read},
    {OFFLOAD_BINARY_MAGIC, offload_binary_read},
};

static const struct container *container_of(struct bytes data)
{
    for (size_t i = 0; i < COUNT(containers); i++)
        if (starts_with(data, containers[i].magic))
            return &containers[i];
    return NULL;
}

static const char *form_of(struct arena *arena, struct bytes data)
{
    if (starts_with(data, ELFMAG)) {
        uint64_t machine = number_at(data, offsetof(Elf64_Ehdr, e_machine), 2);
        return machine == EM_CUDA ? "cubin" : machine == EM_AMDGPU ? "code object" : "object";
    }
    if (starts_with(data, "BC\xc0\xde"))
        return "bitcode";
    return arch_of_ptx(arena, data) ? "PTX" : looks_like_text(data) ? "text" : "data";
}

void images_add(struct images *images, const char *arch, const char *name, struct bytes data,
                struct bytes notes)
{
    struct arena *arena = images->budget.arena;
    if (images->list.count == MOST_IMAGES || !budget_read(&images->budget, data.size + notes.size))
        images->overflowed = true;
    else
        PUSH(arena, &images->list,
             (struct image){arch, name ? name : form_of(arena, data), data, .notes = notes});
}

static struct bytes without_padding(struct bytes data)
{
    size_t zeros = 0;
    while (zeros < data.size && !data.data[zeros])
        zeros++;
    return zeros ? slice_after(data, zeros) : data;
}

struct offsets images_add_containers(struct images *images, struct bytes data)
{
    struct offsets starts = {0};
    images->overflowed |= !budget_read(&images->budget, data.size);
    if (images->overflowed)
        return starts;

    images->depth++;
    struct bytes rest = without_padding(data);
    while (images->depth <= DEEPEST_CONTAINER && starts.count < MOST_IMAGES && container_of(rest)) {
        size_t size = container_of(rest)->read(images, rest);
        if (!size)
            break;
        PUSH(images->budget.arena, &starts, data.size - rest.size);
        rest = without_padding(slice_after(rest, size));
    }
    images->depth--;
    if (rest.size)
        images_add(images, ARCH_UNKNOWN, "unreadable data", rest, (struct bytes){0});
    return starts;
}

static void add_gpu_sections(struct images *images, struct elf_object *object)
{
    for (size_t i = 1; i < object->count; i++) {
        struct object_section *section = &object->sections[i];
        const char *target = text_after(section->name, BUNDLE_MAGIC);
        if (!section->data.size || section->header.sh_flags & SHF_EXECINSTR)
            continue;
        if (target && !text_starts(target, "host-") && section->header.sh_flags == SHF_EXCLUDE) {
            images_add(images, arch_of_target(images->budget.arena, bytes_of(target)), NULL,
                       section->data, bytes_of(target));
            section->holds_gpu_code = true;
        } else if (text_matches(section->name, LIST(".nv_fatbin", "__nv_relfatbin", ".hip_fatbin",
                                                    ".llvm.offloading"))) {
            section->containers = images_add_containers(images, section->data);
            section->holds_gpu_code = true;
        }
    }
}

static bool add_object(struct images *images, struct bytes file)
{
    AUTO(elf_object) object = {0};
    if (!object_open(&object, &images->budget, file))
        return false;
    const char *arch = arch_of_object(images->budget.arena, &object);
    images_add(images, arch, NULL, file, (struct bytes){0});
    if (images->overflowed || !text_equal(arch, ARCH_HOST))
        return true;
    add_gpu_sections(images, &object);
    /* A linked file is loaded by segments, which may hold more than its sections. */
    struct image *host = &images->list.items[0];
    host->by_elements = object.header.e_type == ET_REL &&
                        object_elements(&object, &images->budget, &host->elements);
    return true;
}

static bool add_known_form(struct images *images, struct bytes file)
{
    const char *arch = arch_of_ptx(images->budget.arena, file);
    if (starts_with(file, ELFMAG))
        return add_object(images, file);
    if (container_of(file))
        return images_add_containers(images, file).count > 0;
    if (!arch)
        return fatbin_source_read(images, file);
    images_add(images, arch, NULL, file, (struct bytes){0});
    return true;
}

static void hash_field(struct hasher *hasher, struct bytes field)
{
    uint64_t size = htole64(field.size);
    hasher_add(hasher, &size, sizeof size);
    if (field.size)
        hasher_add(hasher, field.data, field.size);
}

static struct digest digest_of_elements(const struct elements *elements)
{
    struct hasher hasher;
    uint64_t size = 0;
    hasher_start(&hasher);
    EACH (element, elements)
        if (!element->is_symbol) {
            hash_field(&hasher, bytes_of(element->name));
            hash_field(&hasher, element->data);
            size += element->data.size;
        }
    struct digest digest = hasher_finish(&hasher);
    digest.size = size;
    return digest;
}

void images_read(struct images *images, struct arena *arena, struct bytes file)
{
    *images = (struct images){.budget = budget_for(arena, file.size)};
    if (!add_known_form(images, file) || images->overflowed || !images->list.count) {
        images->list.count = 0;
        PUSH(arena, &images->list, (struct image){.arch = "", .name = "contents", .data = file});
    }
    for (size_t i = images->list.count; i--;) {
        struct image *image = &images->list.items[i];
        size_t twins = 0;
        for (const struct image *earlier = images->list.items; earlier < image; earlier++)
            twins +=
                text_equal(earlier->arch, image->arch) && text_equal(earlier->name, image->name);
        if (twins)
            image->name = arena_printf(arena, "%s#%zu", image->name, twins + 1);
        image->digest =
            image->by_elements ? digest_of_elements(&image->elements) : digest_of(image->data);
    }
}

struct elements image_elements(struct images *images, const struct image *image)
{
    if (image->by_elements)
        return image->elements;
    AUTO(elf_object) object = {0};
    struct budget *budget = &images->budget;
    struct elements elements = {0};
    bool read = arch_of_ptx(budget->arena, image->data)
                    ? elements_of_ptx(budget, image->data, &elements)
                    : object_open(&object, budget, image->data) &&
                          object_elements(&object, budget, &elements);
    return read ? elements : (struct elements){0};
}
