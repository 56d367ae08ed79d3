#include "client/plan/unit_text.h"

#include "client/plan/builtins.h"
#include "client/plan/markers.h"
#include "common/path.h"
#include "common/table.h"
#include "common/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void add_number(struct buf *out, size_t number)
{
    buf_printf(out, "%c%zu;", PLACEHOLDER, number);
}

/* What stands for one name in the digest. */
struct label {
    size_t index;
    const char *text;
    bool placed; /* It lies in one of the project's folders. */
};

static struct label *first_sight(struct unit_text *unit, const struct roots *roots,
                                 const struct marker *marker)
{
    struct arena *arena = roots->arena;
    AUTO(buf) text = {0};
    marker_unescape(marker->name, &text);
    const char *path = arena_strdup(arena, buf_text(&text));
    struct unit_file file = {path, NULL, roots_movable(roots, path),
                             .included = !unit->files.count};
    /* Under -g, gcc names the directory in a marker that ends with two slashes. */
    file.movable |= text_ends(path, "//");

    buf_clear(&text);
    if (file.movable)
        add_number(&text, unit->files.count);
    buf_add_text(&text, file.movable ? path_base(path) : roots_alias_scratch(roots, path));
    struct label *label = NEW(arena, struct label);
    *label = (struct label){unit->files.count, arena_strdup(arena, buf_text(&text)),
                            roots_hold(roots, path) && !path_below(path, roots->scratch)};
    PUSH(arena, &unit->files, file);
    return label;
}

void unit_text_read(struct unit_text *unit, const struct roots *roots, const struct buf *whole)
{
    struct bytes text = buf_bytes(whole), name = {0};
    *unit = (struct unit_text){.asks = builtins_find(whole)};
    struct label *label = NULL;
    AUTO(table) labels = {0};
    struct hasher hasher;
    hasher_start(&hasher);
    bool outside = false; /* The present file is a real one, and not the project's. */
    for (struct marker marker; marker_next(&text, &marker);) {
        if (!label || !bytes_equal(name, marker.name))
            label = table_get(&labels, name = marker.name);
        if (!label)
            table_put(&labels, marker.name, label = first_sight(unit, roots, &marker));

        struct unit_file *file = &unit->files.items[label->index];
        bool enters = marker_has_flag(&marker, '1');
        file->included |= enters;
        /* gcc reaches the source's first line only after the headers that precede it. */
        if (!file->begun && (!label->index || marker_is_at_first_line(&marker))) {
            PUSH(roots->arena, &unit->beginnings, label->index);
            file->begun = true;
            file->system = marker_has_flag(&marker, '3');
        }
        unit->reaches_root |=
            label->placed && (enters ? outside : !file->included && !text_ends(file->path, "//"));
        outside = file->path[0] == '/' && !label->placed;
        unit->names_root |= roots_appear(roots, marker.before);
        hasher_add(&hasher, marker.before.data, marker.before.size);
        hasher_add(&hasher, label->text, strlen(label->text) + 1);
    }
    unit->names_root |= roots_appear(roots, text);
    hasher_add(&hasher, text.data, text.size);
    unit->digest = hasher_finish(&hasher);
}

static void index_movable(const struct unit_text *unit, struct table *by_path)
{
    EACH (file, &unit->files) {
        if (file->movable)
            table_put(by_path, bytes_of(file->path), file);
        if (file->alias)
            table_put(by_path, bytes_of(file->alias), file);
    }
}

/* Gives each movable file a placeholder if there are `roots` to hide, and otherwise its alias.
 * Which files those are is said in a last line, so that the others are equal where two units' are.
 */
static void rewrite_markers(const struct unit_text *unit, const struct roots *roots,
                            struct bytes text, struct buf *out)
{
    AUTO(table) by_path = {0};
    AUTO(buf) path = {0};
    AUTO(buf) numbers = {0};
    index_movable(unit, &by_path);
    for (struct marker marker; marker_next(&text, &marker);) {
        buf_add(out, marker.before.data, marker.before.size);
        marker_unescape(marker.name, &path);
        const struct unit_file *file = table_get(&by_path, buf_bytes(&path));
        if (file && roots) {
            buf_add_char(out, PLACEHOLDER);
            add_number(&numbers, (size_t)(file - unit->files.items));
        } else if (file && file->alias) {
            marker_escape(file->alias, out);
        } else if (roots && path_below(buf_text(&path), roots->scratch)) {
            marker_escape(roots_alias_scratch(roots, buf_text(&path)), out);
        } else {
            buf_add(out, marker.name.data, marker.name.size);
        }
    }
    buf_add(out, text.data, text.size);
    if (roots)
        buf_printf(out, "\n%s", buf_text(&numbers));
}

void unit_rename_markers(const struct unit_text *unit, struct bytes text, struct buf *out)
{
    rewrite_markers(unit, NULL, text, out);
}

void unit_hide_markers(const struct unit_text *unit, const struct roots *roots, struct bytes text,
                       struct buf *out)
{
    rewrite_markers(unit, roots, text, out);
}

/* Reads a number that add_number() wrote at the start of `text`, and steps past it. */
static const struct unit_file *take_file(const struct unit_text *unit, struct bytes *text)
{
    size_t at = 1, number = 0;
    if (!text->size || text->data[0] != PLACEHOLDER)
        return NULL;
    while (at < text->size && text->data[at] >= '0' && text->data[at] <= '9' &&
           number < unit->files.count)
        number = number * 10 + (size_t)(text->data[at++] - '0');
    if (at == 1 || at == text->size || text->data[at] != ';' || number >= unit->files.count)
        return NULL;
    *text = (struct bytes){text->data + at + 1, text->size - at - 1};
    return &unit->files.items[number];
}

void unit_show_markers(const struct unit_text *unit, struct bytes text, struct buf *out)
{
    const char *end = text.data + text.size, *last = memrchr(text.data, '\n', text.size);
    struct bytes numbers = last ? (struct bytes){last + 1, (size_t)(end - last - 1)} : bytes_of("");
    text.size = last ? (size_t)(last - text.data) : text.size;
    for (struct marker marker; marker_next(&text, &marker);) {
        buf_add(out, marker.before.data, marker.before.size);
        bool hidden = marker.name.size == 1 && *marker.name.data == PLACEHOLDER;
        const struct unit_file *file = hidden ? take_file(unit, &numbers) : NULL;
        if (file)
            marker_escape(file->path, out);
        else
            buf_add(out, marker.name.data, marker.name.size);
    }
    buf_add(out, text.data, text.size);
}

/* A message places a file as "FILE:LINE" or "FILE(LINE)". Steps past FILE. */
static const struct unit_file *take_placed_file(const struct table *by_path, const char **at,
                                                const char *end)
{
    for (const char *stop = *at; stop < end && *stop != '\n' && stop - *at < 4096; stop++) {
        const struct unit_file *file =
            *stop == ':' || *stop == '('
                ? table_get(by_path, (struct bytes){*at, (size_t)(stop - *at)})
                : NULL;
        if (file) {
            *at = stop;
            return file;
        }
    }
    return NULL;
}

void unit_hide_messages(const struct unit_text *unit, const struct roots *roots, struct bytes text,
                        struct buf *out)
{
    AUTO(table) by_path = {0};
    index_movable(unit, &by_path);
    bool starts_name[UCHAR_MAX + 1] = {['/'] = true, ['.'] = true};
    EACH (file, &unit->files)
        if (file->alias)
            starts_name[(unsigned char)*file->alias] = true;
    size_t scratch_length = strlen(roots->scratch);
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        /* Colour codes end in 'm' or 'K'. */
        bool starts =
            starts_name[(unsigned char)*at] && (at == text.data || strchr(" \nmK", at[-1]));
        const struct unit_file *file = starts ? take_placed_file(&by_path, &at, end) : NULL;
        if (file) {
            add_number(out, (size_t)(file - unit->files.items));
        } else if ((size_t)(end - at) >= scratch_length &&
                   memcmp(at, roots->scratch, scratch_length) == 0) {
            buf_add_text(out, SCRATCH_ALIAS);
            at += scratch_length;
        } else {
            if (*at == PLACEHOLDER)
                buf_add_char(out, PLACEHOLDER);
            buf_add_char(out, *at++);
        }
    }
}

void unit_show_messages(const struct unit_text *unit, struct bytes text, struct buf *out)
{
    while (text.size) {
        const struct unit_file *file = take_file(unit, &text);
        if (file) {
            buf_add_text(out, file->path);
            continue;
        }
        size_t used = text.data[0] == PLACEHOLDER && text.size > 1 ? 2 : 1;
        buf_add_char(out, text.data[used - 1]);
        text = (struct bytes){text.data + used, text.size - used};
    }
}

struct strings unit_folders(const struct unit_text *unit, const struct roots *roots, bool in_prefix)
{
    struct arena *arena = roots->arena;
    struct strings all = {0}, fewest = {0};
    EACH (file, &unit->files)
        if (file->movable && roots_in_prefix(roots, file->path) == in_prefix) {
            /* A file directly below "/" stands for itself, since every path has that slash. */
            size_t length = (size_t)(path_base(file->path) - file->path);
            strings_push(arena, &all,
                         length > 1 ? arena_copy(arena, file->path, length) : file->path);
        }
    strings_sort(&all);
    EACH (folder, &all)
        if (!fewest.count || !text_starts(*folder, fewest.items[fewest.count - 1]))
            strings_push(arena, &fewest, *folder);
    return fewest;
}
