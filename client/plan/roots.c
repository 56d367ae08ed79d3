#include "client/plan/roots.h"

#include "common/path.h"
#include "common/text.h"

#include <string.h>

const char *roots_absolute(const struct roots *roots, const char *path)
{
    return path_fold(roots->arena, path_join(roots->arena, roots->pwd, path));
}

bool roots_same(const struct roots *roots, const char *left, const char *right)
{
    return right && text_equal(path_base(left), path_base(right)) &&
           text_equal(roots_absolute(roots, left), roots_absolute(roots, right));
}

const char *roots_alias_scratch(const struct roots *roots, const char *text)
{
    return strstr(text, roots->scratch)
               ? text_replace(roots->arena, text, roots->scratch, SCRATCH_ALIAS)
               : text;
}

static bool starts_with_folder(struct bytes text, size_t at, const char *folder)
{
    size_t length = strlen(folder), end = at + length;
    return end <= text.size && memcmp(text.data + at, folder, length) == 0 &&
           (end == text.size || !path_is_name_char(text.data[end]));
}

/* Whether the slash at `at` starts a path, as in "-I/src", rather than continuing one. */
static bool starts_path(struct bytes text, size_t at)
{
    while (at && path_is_name_char(text.data[at - 1]))
        if (text.data[--at] == '.')
            return false;
    return !at || text.data[at - 1] != '/';
}

static const struct root *root_at(const struct roots *roots, struct bytes text, size_t at)
{
    EACH (root, &roots->all)
        if (starts_with_folder(text, at, root->path))
            return root;
    return NULL;
}

void roots_hide_bytes(const struct roots *roots, struct bytes text, struct buf *out)
{
    for (size_t at = 0; at < text.size;) {
        bool path = text.data[at] == '/' && starts_path(text, at);
        const struct root *root = path ? root_at(roots, text, at) : NULL;
        if (path && starts_with_folder(text, at, roots->scratch)) {
            buf_add_text(out, SCRATCH_ALIAS);
            at += strlen(roots->scratch);
        } else if (root) {
            buf_printf(out, "%c%c", PLACEHOLDER, root->mark);
            at += strlen(root->path);
        } else {
            if (text.data[at] == PLACEHOLDER)
                buf_add_char(out, PLACEHOLDER);
            buf_add_char(out, text.data[at++]);
        }
    }
}

void roots_show_bytes(const struct roots *roots, struct bytes text, struct buf *out)
{
    for (size_t at = 0; at < text.size; at++) {
        const char *folder = NULL;
        if (text.data[at] == PLACEHOLDER && at + 1 < text.size) {
            at++;
            folder = text.data[at] == PLACEHOLDER ? NULL : "/(elsewhere)";
            EACH (root, &roots->all)
                if (root->mark == text.data[at])
                    folder = root->path;
        }
        if (folder)
            buf_add_text(out, folder);
        else
            buf_add_char(out, text.data[at]);
    }
}

const char *roots_hide(const struct roots *roots, const char *text)
{
    AUTO(buf) out = {0};
    roots_hide_bytes(roots, bytes_of(text), &out);
    return arena_strdup(roots->arena, buf_text(&out));
}

const char *roots_show(const struct roots *roots, const char *text)
{
    AUTO(buf) out = {0};
    roots_show_bytes(roots, bytes_of(text), &out);
    return arena_strdup(roots->arena, buf_text(&out));
}

void roots_add_hidden(const struct roots *roots, struct key *key, const char *label,
                      const struct strings *list)
{
    EACH (text, list)
        key_add_text(key, label, roots_hide(roots, *text));
}

bool roots_appear(const struct roots *roots, struct bytes text)
{
    const char *slash = text.size ? memchr(text.data, '/', text.size) : NULL;
    if (!slash)
        return false;
    text = (struct bytes){slash, text.size - (size_t)(slash - text.data)};
    EACH (root, &roots->all)
        if (bytes_contain(text, root->path))
            return true;
    return false;
}

bool roots_are_named(const struct roots *roots, struct bytes text)
{
    const char *end = text.data + text.size;
    EACH (root, &roots->all)
        for (const char *at = text.data;
             (at = memmem(at, (size_t)(end - at), root->path, strlen(root->path))); at++)
            if (starts_with_folder(text, (size_t)(at - text.data), root->path) &&
                starts_path(text, (size_t)(at - text.data)))
                return true;
    return false;
}

bool roots_is_left_by(const struct roots *roots, const char *path)
{
    const struct root *root = strstr(path, "/..") ? root_at(roots, bytes_of(path), 0) : NULL;
    return root && root != root_at(roots, bytes_of(path_fold(roots->arena, path)), 0);
}

bool roots_movable(const struct roots *roots, const char *path)
{
    if (path[0] != '/')
        return text_starts(path, "../");
    if (path_below(path, roots->scratch) || path_below(path, SCRATCH_ALIAS))
        return false;
    return root_at(roots, bytes_of(path), 0) || roots_in_prefix(roots, path) ||
           !text_matches(path, LIST("/usr/*", "/opt/*", "/lib/*", "/nix/*"));
}

const char *roots_name_from_above(const struct roots *roots, const struct root *root)
{
    for (const struct root *above = root + 1; above < roots->all.items + roots->all.count; above++)
        if (path_below(root->path, above->path))
            return arena_printf(roots->arena, "%c%c%s", PLACEHOLDER, above->mark,
                                root->path + strlen(above->path));
    return NULL;
}

static const char *name_from(const struct roots *roots, const char *dir, const char *path)
{
    const char *absolute = roots_absolute(roots, path), *below = path_below(absolute, dir);
    return below ? below : roots_hide(roots, absolute);
}

const char *roots_source_name(const struct roots *roots)
{
    const char *absolute = roots_absolute(roots, roots->source);
    bool generated = roots->build_known && !text_equal(roots->build, roots->project) &&
                     path_below(absolute, roots->build);
    return generated ? roots_hide(roots, absolute) : name_from(roots, roots->project, absolute);
}

const char *roots_unit_name(const struct roots *roots, const char *output, bool may_repeat)
{
    if (!roots->project_known && !may_repeat)
        return arena_printf(roots->arena, "%s\n%s", roots_absolute(roots, roots->source),
                            roots_absolute(roots, output));
    return arena_printf(
        roots->arena, "%s\n%s", roots_source_name(roots),
        name_from(roots, roots->build_known ? roots->build : roots->project, output));
}

/* Compilers match a map as a string, so that of "/a/build" also takes "/a/builder". Where an
 * argument names such a neighbour, a map of its own gives it its proper name. */
static void add_neighbours(const struct roots *roots, const struct root *root,
                           const struct strings *argv, struct relative_names *names)
{
    size_t length = strlen(root->path), first = names->count;
    EACH (argument, argv) {
        const char *start = strchr(*argument, '/');
        if (!start || !text_starts(start, root->path) || start[length] == '/' ||
            !path_is_name_char(start[length]) || strchr(start, '='))
            continue;
        const char *path = arena_copy(roots->arena, start, length + strcspn(start + length, "/,")),
                   *name = path;
        for (size_t i = 0; i < names->count; i++) {
            const struct relative_name *known = &names->items[i];
            if (path_below(path, known->path))
                name = i < first ? arena_printf(roots->arena, "%s%s", known->name,
                                                path + strlen(known->path))
                                 : NULL;
        }
        const struct root *own = root_at(roots, bytes_of(path), 0);
        if (name && !(own && text_equal(own->path, path)))
            PUSH(roots->arena, names, (struct relative_name){path, name});
    }
}

struct relative_names roots_relative_names(const struct roots *roots, const struct strings *argv)
{
    struct relative_names names = {0};
    for (size_t i = roots->all.count; i--;) {
        const struct root *root = &roots->all.items[i];
        if (!root->relative)
            continue;
        PUSH(roots->arena, &names, (struct relative_name){root->path, root->relative});
        add_neighbours(roots, root, argv, &names);
    }
    return names;
}
