/* Finds the project's root, the build folder and the temporary folders of a call. */
#include "client/keys/places.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

static bool has_any(struct arena *arena, const char *dir, const char *const *names)
{
    for (; *names; names++)
        if (file_exists(path_join(arena, dir, *names)))
            return true;
    return false;
}

static const char *parent_of(struct arena *arena, const char *dir)
{
    const char *parent = path_dir(arena, dir);
    return parent[0] == '/' && parent[1] ? parent : NULL;
}

/* A submodule belongs to the checkout around it. A worktree is a checkout of its own. */
static bool is_checkout(struct arena *arena, const char *dir)
{
    AUTO(buf) link = {0};
    if (file_read(path_join(arena, dir, ".git"), &link, NULL))
        return !bytes_contain(buf_bytes(&link), "/modules/");
    return has_any(arena, dir, LIST(".git", ".hg", ".jj"));
}

static const char *root_above(struct arena *arena, const char *dir)
{
    const char *outermost = NULL;
    for (; dir; dir = parent_of(arena, dir)) {
        if (is_checkout(arena, dir))
            return dir;
        if (has_any(arena, dir,
                    LIST("CMakeLists.txt", "meson.build", "configure", "setup.py", "pyproject.toml",
                         "Makefile")))
            outermost = dir;
    }
    return outermost;
}

static const char *build_above(struct arena *arena, const char *dir)
{
    for (; dir; dir = parent_of(arena, dir))
        if (has_any(arena, dir, LIST("CMakeCache.txt", "build.ninja", "config.status")))
            return dir;
    return NULL;
}

static const char *cmake_source_dir(struct arena *arena, const char *build)
{
    static const char name[] = "\nCMAKE_HOME_DIRECTORY:INTERNAL=";
    AUTO(buf) cache = {0};
    const char *line = file_read(path_join(arena, build, "CMakeCache.txt"), &cache, NULL)
                           ? strstr(cache.data, name)
                           : NULL;
    return line ? arena_copy(arena, line + strlen(name), strcspn(line + strlen(name), "\n")) : NULL;
}

static void find_root(struct places *places, const struct call *call)
{
    struct arena *arena = places->arena;
    const char *dir = path_dir(arena, places_absolute(places, places->source));
    const char *configured = places->build_known && path_below(dir, places->build)
                                 ? cmake_source_dir(arena, places->build)
                                 : NULL;
    places->root = call->settings.root ? call->settings.root
                                       : root_above(arena, configured ? configured : dir);
    places->root_known = places->root != NULL;
    if (!places->root)
        places->root = path_below(dir, places->pwd) ? places->pwd : dir;
}

static void add_anchor(struct places *places, const char *path, char mark, const char *relative)
{
    EACH (anchor, &places->anchors)
        if (text_equal(anchor->path, path))
            return;
    if (path[0] == '/' && path[1])
        PUSH(places->arena, &places->anchors, (struct anchor){path, mark, relative});
}

bool places_hold(const struct places *places, const char *path)
{
    EACH (anchor, &places->anchors)
        if (path_below(path, anchor->path))
            return true;
    return false;
}

/* pip builds in several folders with random names, directly below the temporary folder. */
static void add_temporaries(struct places *places, const struct call *call)
{
    struct arena *arena = places->arena;
    const char *chosen = env_get(&call->command.env, "TMPDIR");
    const char *base = chosen && chosen[0] == '/' ? path_tidy(arena, chosen) : "/tmp";
    char mark = '0';
    EACH (argument, &call->command.argv) {
        const char *path = strchr(*argument, '/');
        const char *below = path ? path_below(path, base) : NULL;
        if (!below || !*below || mark > '9' || places_hold(places, path))
            continue;
        add_anchor(places, arena_copy(arena, path, (size_t)(strchrnul(below, '/') - path)), mark,
                   arena_printf(arena, "tmp%c", mark));
        mark++;
    }
}

static int longer_first(const void *left, const void *right)
{
    const struct anchor *a = left, *b = right;
    size_t first = strlen(a->path), second = strlen(b->path);
    return first == second ? a->mark - b->mark : first > second ? -1 : 1;
}

void places_find(struct places *places, const struct call *call, const char *source,
                 const char *scratch)
{
    *places = (struct places){
        .arena = call->arena, .pwd = call->pwd, .scratch = scratch, .source = source};
    places->build = build_above(call->arena, call->pwd);
    places->build_known = places->build != NULL;
    if (!places->build)
        places->build = call->pwd;
    find_root(places, call);

    /* A relative source is found through the directory, which must then keep its way from the
     * root. */
    bool leads_to_source = source[0] != '/' && path_below(places->build, places->root);
    add_anchor(places, places->root, 'R', ".");
    add_anchor(places, places->build, 'B', leads_to_source ? NULL : ".");
    if (!places_hold(places, call->cwd))
        add_anchor(places, call->cwd, 'C', ".");
    add_temporaries(places, call);
    if (places->anchors.count)
        qsort(places->anchors.items, places->anchors.count, sizeof *places->anchors.items,
              longer_first);
}
