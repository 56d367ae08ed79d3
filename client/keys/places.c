#include "client/keys/places.h"

#include "common/path.h"
#include "common/text.h"

#include <string.h>

static bool is_name_char(char byte)
{
    return text_is_word_char(byte) || (byte && strchr(".+-@~", byte));
}

bool places_is_plain(const char *path)
{
    for (; *path; path++)
        if (*path != '/' && !is_name_char(*path))
            return false;
    return true;
}

const char *places_absolute(const struct places *places, const char *path)
{
    return path_fold(places->arena, path_join(places->arena, places->pwd, path));
}

bool places_same(const struct places *places, const char *left, const char *right)
{
    return right && text_equal(path_base(left), path_base(right)) &&
           text_equal(places_absolute(places, left), places_absolute(places, right));
}

const char *places_alias_scratch(const struct places *places, const char *text)
{
    return strstr(text, places->scratch)
               ? text_replace(places->arena, text, places->scratch, SCRATCH_ALIAS)
               : text;
}

static bool starts_with_folder(struct bytes text, size_t at, const char *folder)
{
    size_t length = strlen(folder), end = at + length;
    return end <= text.size && memcmp(text.data + at, folder, length) == 0 &&
           (end == text.size || !is_name_char(text.data[end]));
}

/* Whether the slash at `at` starts a path, as in "-I/src", rather than continuing one. */
static bool starts_path(struct bytes text, size_t at)
{
    while (at && is_name_char(text.data[at - 1]))
        if (text.data[--at] == '.')
            return false;
    return !at || text.data[at - 1] != '/';
}

static const struct anchor *anchor_at(const struct places *places, struct bytes text, size_t at)
{
    EACH (anchor, &places->anchors)
        if (starts_with_folder(text, at, anchor->path))
            return anchor;
    return NULL;
}

void places_hide_bytes(const struct places *places, struct bytes text, struct buf *out)
{
    for (size_t at = 0; at < text.size;) {
        bool path = text.data[at] == '/' && starts_path(text, at);
        const struct anchor *anchor = path ? anchor_at(places, text, at) : NULL;
        if (path && starts_with_folder(text, at, places->scratch)) {
            buf_add_text(out, SCRATCH_ALIAS);
            at += strlen(places->scratch);
        } else if (anchor) {
            buf_printf(out, "%c%c", PLACEHOLDER, anchor->mark);
            at += strlen(anchor->path);
        } else {
            if (text.data[at] == PLACEHOLDER)
                buf_add_char(out, PLACEHOLDER);
            buf_add_char(out, text.data[at++]);
        }
    }
}

void places_show_bytes(const struct places *places, struct bytes text, struct buf *out)
{
    for (size_t at = 0; at < text.size; at++) {
        const char *folder = NULL;
        if (text.data[at] == PLACEHOLDER && at + 1 < text.size) {
            at++;
            folder = text.data[at] == PLACEHOLDER ? NULL : "/(elsewhere)";
            EACH (anchor, &places->anchors)
                if (anchor->mark == text.data[at])
                    folder = anchor->path;
        }
        if (folder)
            buf_add_text(out, folder);
        else
            buf_add_char(out, text.data[at]);
    }
}

const char *places_hide(const struct places *places, const char *text)
{
    AUTO(buf) out = {0};
    places_hide_bytes(places, bytes_of(text), &out);
    return arena_strdup(places->arena, buf_text(&out));
}

const char *places_show(const struct places *places, const char *text)
{
    AUTO(buf) out = {0};
    places_show_bytes(places, bytes_of(text), &out);
    return arena_strdup(places->arena, buf_text(&out));
}

void places_add_hidden(const struct places *places, struct key *key, const char *label,
                       const struct strings *list)
{
    EACH (text, list)
        key_add_text(key, label, places_hide(places, *text));
}

bool places_appear(const struct places *places, struct bytes text)
{
    const char *slash = text.size ? memchr(text.data, '/', text.size) : NULL;
    if (!slash)
        return false;
    text = (struct bytes){slash, text.size - (size_t)(slash - text.data)};
    EACH (anchor, &places->anchors)
        if (bytes_contain(text, anchor->path))
            return true;
    return false;
}

bool places_are_named(const struct places *places, struct bytes text)
{
    const char *end = text.data + text.size;
    EACH (anchor, &places->anchors)
        for (const char *at = text.data;
             (at = memmem(at, (size_t)(end - at), anchor->path, strlen(anchor->path))); at++)
            if (starts_with_folder(text, (size_t)(at - text.data), anchor->path) &&
                starts_path(text, (size_t)(at - text.data)))
                return true;
    return false;
}

bool places_movable(const struct places *places, const char *path)
{
    if (path[0] != '/')
        return text_starts(path, "../");
    if (path_below(path, places->scratch) || path_below(path, SCRATCH_ALIAS))
        return false;
    return anchor_at(places, bytes_of(path), 0) ||
           !text_matches(path, LIST("/usr/*", "/opt/*", "/lib/*", "/nix/*"));
}

static const char *name_from(const struct places *places, const char *dir, const char *path)
{
    const char *absolute = places_absolute(places, path), *below = path_below(absolute, dir);
    return below ? below : places_hide(places, absolute);
}

const char *places_source_name(const struct places *places)
{
    const char *absolute = places_absolute(places, places->source);
    bool generated = places->build_known && !text_equal(places->build, places->root) &&
                     path_below(absolute, places->build);
    return generated ? places_hide(places, absolute) : name_from(places, places->root, absolute);
}

const char *places_unit_name(const struct places *places, const char *output, bool may_repeat)
{
    if (!places->root_known && !may_repeat)
        return arena_printf(places->arena, "%s\n%s", places_absolute(places, places->source),
                            places_absolute(places, output));
    return arena_printf(
        places->arena, "%s\n%s", places_source_name(places),
        name_from(places, places->build_known ? places->build : places->root, output));
}

struct strings places_prefix_maps(const struct places *places)
{
    struct strings options = {0};
    for (size_t i = places->anchors.count; i--;) {
        const struct anchor *anchor = &places->anchors.items[i];
        if (anchor->relative)
            strings_push(places->arena, &options,
                         arena_printf(places->arena, "-ffile-prefix-map=%s=%s", anchor->path,
                                      anchor->relative));
    }
    return options;
}
