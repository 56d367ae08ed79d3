#include "server/diff/diff.h"

#include "common/text.h"
#include "proto/wire/message.h"
#include "server/diff/arch.h"
#include "server/diff/excerpt.h"
#include "server/diff/image.h"

enum {
    /* For lines, sections and symbols. The bare images take less than the other half. */
    ROOM = 256 * 1024,
    MOST_SYMBOLS = 40, /* For each image. */
    MOST_SECTIONS = 20,
    LONGEST_NAME = 400,
    MOST_NAMED = 8, /* Architectures, in the summary. */
};

/* The same image in both files. One of the two may be NULL. */
struct pair {
    const struct image *left, *right;
    bool same;
    bool debug_only; /* It is the host's, and differs only in debug information. */
};

struct pairs {
    struct pair *items;
    size_t count, capacity;
};

struct comparison {
    struct arena *arena; /* The result's. */
    Cubby__Diff *diff;
    struct images left, right;
    size_t room;
};

/* The elements of one kind that differ between two images. One side of each may be NULL. */
struct changes {
    struct change {
        const struct element *left, *right;
    } * items;
    size_t count, capacity;
};

static struct changes changes_between(struct arena *arena, const struct elements *left,
                                      const struct elements *right, bool of_symbols)
{
    struct changes changes = {0};
    AUTO(table) unmatched = {0};
    EACH (element, right)
        if (element->is_symbol == of_symbols)
            table_put(&unmatched, bytes_of(element->name), element);
    EACH (element, left) {
        if (element->is_symbol != of_symbols)
            continue;
        const struct element *other = table_remove(&unmatched, bytes_of(element->name));
        if (!other || !bytes_equal(element->data, other->data) ||
            !bytes_equal(element->notes, other->notes))
            PUSH(arena, &changes, (struct change){element, other});
    }
    EACH (element, right)
        if (element->is_symbol == of_symbols && table_get(&unmatched, bytes_of(element->name)))
            PUSH(arena, &changes, (struct change){NULL, element});
    return changes;
}

/* Walks the sections in order, so that a repeated name cannot hide one. */
static bool same_but_for_debug(const struct elements *left, const struct elements *right)
{
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < left->count && (left->items[i].is_debug || left->items[i].is_symbol))
            i++;
        while (j < right->count && (right->items[j].is_debug || right->items[j].is_symbol))
            j++;
        if (i == left->count || j == right->count)
            return i == left->count && j == right->count;
        if (!text_equal(left->items[i].name, right->items[j].name) ||
            !bytes_equal(left->items[i].data, right->items[j].data))
            return false;
    }
}

static const struct image *counterpart(const struct images *images, const struct image *image)
{
    EACH (other, &images->list)
        if (text_equal(other->arch, image->arch) && text_equal(other->name, image->name))
            return other;
    return NULL;
}

static struct pairs pairs_of(struct arena *arena, const struct comparison *comparison)
{
    struct pairs pairs = {0};
    EACH (left, &comparison->left.list) {
        const struct image *right = counterpart(&comparison->right, left);
        struct pair pair = {.left = left, .right = right};
        pair.same = right && left->by_elements == right->by_elements &&
                    digest_equal(&left->digest, &right->digest) &&
                    bytes_equal(left->notes, right->notes);
        pair.debug_only = !pair.same && right && left->by_elements && right->by_elements &&
                          same_but_for_debug(&left->elements, &right->elements);
        PUSH(arena, &pairs, pair);
    }
    EACH (right, &comparison->right.list)
        if (!counterpart(&comparison->left, right))
            PUSH(arena, &pairs, (struct pair){.right = right});
    return pairs;
}

static Cubby__File *file_of(struct arena *arena, const struct digest *digest)
{
    Cubby__File *file = message_new(arena, &cubby__file__descriptor);
    if (digest) {
        file->hash = hex_of(arena, digest->hash);
        file->size = digest->size;
    }
    return file;
}

static Cubby__Diff__Place *place_new(struct arena *arena, const char *arch, const char *kind,
                                     const char *name)
{
    Cubby__Diff__Place *place = message_new(arena, &cubby__diff__place__descriptor);
    place->arch = arena_strdup(arena, arch);
    place->kind = arena_strdup(arena, kind);
    place->name = printable(arena, bytes_of(name), LONGEST_NAME);
    return place;
}

/* Shows the data, or the notes if the data are equal. False if there is no room. */
static bool add_lines(struct comparison *comparison, Cubby__Diff__Place *place,
                      const struct element *left, const struct element *right)
{
    enum {
        FRAMING = 8
    };
    struct strings left_lines, right_lines;
    bool by_notes = bytes_equal(left->data, right->data);
    excerpts_of(comparison->arena, by_notes ? left->notes : left->data,
                by_notes ? right->notes : right->data, &left_lines, &right_lines);
    Cubby__Diff__Place shown = *place;
    shown.left_lines = (char **)left_lines.items;
    shown.n_left_lines = left_lines.count;
    shown.right_lines = (char **)right_lines.items;
    shown.n_right_lines = right_lines.count;
    size_t size = protobuf_c_message_get_packed_size(&shown.base) + FRAMING;
    if (size > comparison->room) {
        comparison->room = 0;
        return false;
    }
    comparison->room -= size;
    *place = shown;
    return true;
}

static Cubby__File *file_of_element(struct arena *arena, const struct element *element)
{
    if (!element)
        return file_of(arena, NULL);
    struct digest digest = digest_of(element->data);
    return file_of(arena, &digest);
}

static void add_changes(struct comparison *comparison, const char *arch, const char *kind,
                        const struct changes *changes, size_t most)
{
    static const struct element absent;
    struct arena *arena = comparison->arena;
    size_t added = 0;
    for (; added < changes->count && added < most && comparison->room; added++) {
        const struct element *left = changes->items[added].left,
                             *right = changes->items[added].right;
        Cubby__Diff__Place *place = place_new(arena, arch, kind, (left ? left : right)->name);
        place->left = file_of_element(arena, left);
        place->right = file_of_element(arena, right);
        if (!add_lines(comparison, place, left ? left : &absent, right ? right : &absent))
            break;
        MESSAGE_ADD(arena, comparison->diff, places, place);
    }
    comparison->diff->places_left_out += changes->count - added;
}

static void add_details(struct comparison *comparison, Cubby__Diff__Place *place,
                        const struct pair *pair)
{
    AUTO(arena) scratch = {0};
    struct elements left = image_elements(&comparison->left, pair->left);
    struct elements right = image_elements(&comparison->right, pair->right);
    if (!left.count || !right.count)
        left = right = (struct elements){0};
    struct changes symbols = changes_between(&scratch, &left, &right, true);
    struct changes sections = changes_between(&scratch, &left, &right, false);

    if (!symbols.count && !sections.count && comparison->room)
        add_lines(comparison, place,
                  &(struct element){.data = pair->left->data, .notes = pair->left->notes},
                  &(struct element){.data = pair->right->data, .notes = pair->right->notes});
    add_changes(comparison, place->arch, "symbol", &symbols, MOST_SYMBOLS);
    add_changes(comparison, place->arch, "section", &sections, MOST_SECTIONS);
}

static void add_image(struct comparison *comparison, const struct pair *pair)
{
    struct arena *arena = comparison->arena;
    const struct image *either = pair->left ? pair->left : pair->right;
    Cubby__Diff__Place *place = place_new(arena, either->arch, "image", either->name);
    place->same = pair->same;
    place->left = file_of(arena, pair->left ? &pair->left->digest : NULL);
    place->right = file_of(arena, pair->right ? &pair->right->digest : NULL);
    MESSAGE_ADD(arena, comparison->diff, places, place);
    if (!pair->same && pair->left && pair->right)
        add_details(comparison, place, pair);
}

static char *plain_summary(struct arena *arena, struct bytes left, struct bytes right)
{
    size_t offset = first_difference(left, right);
    if (looks_like_text(left) && looks_like_text(right))
        return arena_printf(arena, "the text first differs in line %zu",
                            line_number_at(left, offset));
    return arena_printf(arena, "the contents first differ at offset %zu", offset);
}

static char *code_summary(struct arena *arena, const struct strings *archs, bool only, bool debug)
{
    AUTO(buf) text = {0};
    size_t named = archs->count > MOST_NAMED ? MOST_NAMED - 1 : archs->count;
    buf_add_text(&text, only ? "only the " : "the ");
    for (size_t i = 0; i < named; i++)
        buf_printf(&text, "%s%s", !i ? "" : i + 1 < archs->count ? ", " : " and ", archs->items[i]);
    if (named < archs->count)
        buf_printf(&text, " and %zu other architectures'", archs->count - named);
    return arena_printf(arena, "%s code differs%s", text.data,
                        debug ? ", and with it the host's debug information" : "");
}

/* Sets `summary` and `archs`, for files that are not equal. */
static void summarise(struct arena *arena, Cubby__Diff *diff, const struct pairs *pairs,
                      struct bytes left, struct bytes right)
{
    struct strings archs = {0};
    bool unreadable = false, debug = false, some_code_same = false;
    EACH (pair, pairs) {
        const char *arch = (pair->left ? pair->left : pair->right)->arch;
        unreadable |= !*arch;
        debug |= pair->debug_only;
        if (pair->same || pair->debug_only)
            some_code_same = true;
        else if (*arch && !strings_have(&archs, arch))
            strings_push(arena, &archs, arena_strdup(arena, arch));
    }

    if (unreadable && archs.count) {
        diff->summary = arena_strdup(arena, "only one of the files can be read as code");
    } else if (unreadable) {
        diff->summary = plain_summary(arena, left, right);
    } else if (archs.count) {
        diff->summary = code_summary(arena, &archs, some_code_same || archs.count == 1, debug);
    } else if (debug) {
        diff->summary = arena_strdup(arena, "only the host's debug information differs");
        strings_push(arena, &archs, ARCH_HOST);
    } else {
        diff->summary = arena_strdup(
            arena, "the code is the same: only order, compression, padding or file names differ");
    }
    diff->archs = (char **)archs.items;
    diff->n_archs = archs.count;
}

Cubby__Diff *diff_files(struct arena *arena, struct bytes left, struct bytes right)
{
    AUTO(arena) scratch = {0};
    struct comparison comparison = {
        .arena = arena,
        .diff = message_new(arena, &cubby__diff__descriptor),
        .room = ROOM,
    };
    images_read(&comparison.left, &scratch, left);
    images_read(&comparison.right, &scratch, right);
    struct pairs pairs = pairs_of(&scratch, &comparison);
    EACH (pair, &pairs)
        add_image(&comparison, pair);
    if (bytes_equal(left, right))
        comparison.diff->summary = arena_strdup(arena, "the files are the same");
    else
        summarise(arena, comparison.diff, &pairs, left, right);
    return comparison.diff;
}
