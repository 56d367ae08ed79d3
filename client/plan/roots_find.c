/* Finds the project's root, the build folder and the temporary folders of a call. */
#include "client/plan/roots.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

const char *roots_configured_from(struct arena *arena, const char *dir)
{
    while (dir && !has_any(arena, dir, LIST("CMakeCache.txt")))
        dir = parent_of(arena, dir);
    return dir ? cmake_source_dir(arena, dir) : NULL;
}

static void find_root(struct roots *roots, const struct call *call)
{
    struct arena *arena = roots->arena;
    const char *dir = path_dir(arena, roots_absolute(roots, roots->source));
    const char *configured = roots->build_known && path_below(dir, roots->build)
                                 ? cmake_source_dir(arena, roots->build)
                                 : NULL;
    roots->project = call->settings.root ? call->settings.root
                                         : root_above(arena, configured ? configured : dir);
    roots->project_known = roots->project != NULL;
    if (!roots->project)
        roots->project = path_below(dir, roots->pwd) ? roots->pwd : dir;
}

static void add_root(struct roots *roots, const char *path, char mark, const char *relative)
{
    EACH (root, &roots->all)
        if (text_equal(root->path, path))
            return;
    if (path[0] == '/' && path[1])
        PUSH(roots->arena, &roots->all, (struct root){path, mark, relative});
}

bool roots_hold(const struct roots *roots, const char *path)
{
    EACH (root, &roots->all)
        if (path_below(path, root->path))
            return true;
    return false;
}

static bool add_prefix(struct roots *roots, const char *program)
{
    const char *bin = program ? parent_of(roots->arena, program) : NULL;
    const char *prefix =
        bin && text_equal(path_base(bin), "bin") ? parent_of(roots->arena, bin) : NULL;
    if (!prefix || text_equal(prefix, "/usr"))
        return false;
    strings_push(roots->arena, &roots->prefixes, prefix);
    return true;
}

/* gcc names some headers by their resolved paths. */
void roots_add_prefix(struct roots *roots, const char *compiler)
{
    if (add_prefix(roots, roots_absolute(roots, compiler)))
        add_prefix(roots, file_real_path(roots->arena, compiler));
}

bool roots_in_prefix(const struct roots *roots, const char *path)
{
    EACH (prefix, &roots->prefixes)
        if (path_below(path, *prefix))
            return !roots_hold(roots, path);
    return false;
}

/* pip builds in several folders with random names, directly below the temporary folder. */
static void add_temporaries(struct roots *roots, const struct call *call)
{
    struct arena *arena = roots->arena;
    const char *chosen = env_get(&call->command.env, "TMPDIR");
    const char *base = chosen && chosen[0] == '/' ? path_tidy(arena, chosen) : "/tmp";
    char mark = '0';
    EACH (argument, &call->command.argv) {
        const char *path = strchr(*argument, '/');
        path = path ? arena_copy(arena, path, strcspn(path, "=")) : NULL; /* As in a prefix map. */
        const char *below = path ? path_below(path, base) : NULL;
        if (!below || !*below || mark > '9' || roots_hold(roots, path))
            continue;
        add_root(roots, arena_copy(arena, path, (size_t)(strchrnul(below, '/') - path)), mark,
                 arena_printf(arena, "tmp%c", mark));
        mark++;
    }
}

static int longer_first(const void *left, const void *right)
{
    const struct root *a = left, *b = right;
    size_t first = strlen(a->path), second = strlen(b->path);
    return first == second ? a->mark - b->mark : first > second ? -1 : 1;
}

void roots_find(struct roots *roots, const struct call *call, const char *source,
                const char *scratch)
{
    *roots = (struct roots){
        .arena = call->arena, .pwd = call->pwd, .scratch = scratch, .source = source};
    roots->build = build_above(call->arena, call->pwd);
    roots->build_known = roots->build != NULL;
    if (!roots->build)
        roots->build = call->pwd;
    find_root(roots, call);

    /* A relative source is found through the directory, which must then keep its way from the
     * root. */
    bool leads_to_source = source[0] != '/' && path_below(roots->build, roots->project);
    add_root(roots, roots->project, 'R', ".");
    add_root(roots, roots->build, 'B', leads_to_source ? NULL : ".");
    if (!roots_hold(roots, call->cwd))
        add_root(roots, call->cwd, 'C', ".");
    add_temporaries(roots, call);
    if (roots->all.count)
        qsort(roots->all.items, roots->all.count, sizeof *roots->all.items, longer_first);
}
