#include "common/path.h"

#include "common/text.h"

#include <string.h>

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_dir(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : arena_copy(arena, path, (size_t)(slash - path));
}

const char *path_join(struct arena *arena, const char *dir, const char *name)
{
    if (name[0] == '/' || !*dir)
        return name;
    return arena_printf(arena, "%s%s%s", dir, text_ends(dir, "/") ? "" : "/", name);
}

static const char *normalise(struct arena *arena, const char *path, bool fold)
{
    char *out = arena_alloc(arena, strlen(path) + 2);
    size_t root = path[0] == '/', size = root, floor = root;
    out[0] = '/';
    for (const char *end; *path; path = *end ? end + 1 : end) {
        end = strchrnul(path, '/');
        size_t length = (size_t)(end - path);
        bool up = fold && length == 2 && text_starts(path, "..");
        if (!length || (length == 1 && path[0] == '.') || (up && root && size == root))
            continue;
        if (up && size > floor) {
            while (size > floor && out[--size] != '/') {
            }
            continue;
        }
        if (size > root)
            out[size++] = '/';
        memcpy(out + size, path, length);
        size += length;
        if (up)
            floor = size;
    }
    out[size] = '\0';
    return size ? out : ".";
}

const char *path_tidy(struct arena *arena, const char *path)
{
    return normalise(arena, path, false);
}

const char *path_fold(struct arena *arena, const char *path)
{
    return normalise(arena, path, true);
}

const char *path_below(const char *path, const char *dir)
{
    const char *rest = text_after(path, dir);
    if (!rest || !*rest || text_ends(dir, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

bool path_is_name_char(char byte)
{
    return text_is_word_char(byte) || (byte && strchr(".+-@~", byte));
}

bool path_is_plain(const char *path)
{
    for (; *path; path++)
        if (*path != '/' && !path_is_name_char(*path))
            return false;
    return true;
}
