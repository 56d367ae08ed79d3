/* This runs before a direct hit, so it asks for one name in each folder. The search for the
 * project's root in plan/roots_find.c asks for ten, and need not agree with this one. */
#include "client/run/project_file.h"

#include "client/drivers/arguments.h"
#include "client/plan/roots.h"
#include "common/path.h"

#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME ".cubby.conf"

/* Anyone can put a file into a folder such as /tmp. A container often builds a checkout of another
 * user, though, and whoever owns the sources' folder decides what is compiled anyway. */
static bool is_trusted(uid_t owner, const char *start)
{
    struct stat folder;
    return owner == geteuid() || owner == 0 ||
           (stat(start, &folder) == 0 && folder.st_uid == owner);
}

/* Returns whether the search ends at `path`. */
static bool try_file(struct settings *settings, const char *path, const char *start)
{
    struct config *config = &settings->config;
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    if (!is_trusted(status.st_uid, start)) {
        settings->foreign_file = path;
        return false;
    }
    /* A committed link could lead to a device, or have a private file quoted in messages. */
    if (S_ISREG(status.st_mode))
        settings_add_project(settings, path);
    else
        strings_push(
            config->arena, &config->problems,
            arena_printf(config->arena, "%s is ignored, because it is no plain file", path));
    return true;
}

/* Looks in `start` and above it, up to the first folder that `searched` lies in. */
static bool search(struct call *call, const char *start, const char *searched)
{
    for (const char *dir = start; dir[0] == '/' && dir[1]; dir = path_dir(call->arena, dir)) {
        if (searched && path_below(searched, dir))
            break;
        if (try_file(&call->settings, path_join(call->arena, dir, FILE_NAME), start))
            return true;
    }
    return false;
}

void project_file_apply(struct call *call, const struct strings *argv)
{
    struct arena *arena = call->arena;
    if (call->settings.project_file)
        return;
    const char *source = arguments_source(argv);
    const char *dir =
        source ? path_dir(arena, path_fold(arena, path_join(arena, call->cwd, source))) : call->cwd;
    if (search(call, dir, NULL) || search(call, call->cwd, dir))
        return;
    /* A source may have been generated in a build folder outside the project. The compiler then
     * runs in that folder too. */
    const char *common = dir;
    while (common[0] == '/' && common[1] && !path_below(call->cwd, common))
        common = path_dir(arena, common);
    const char *configured = roots_configured_from(arena, common);
    if (configured)
        search(call, path_fold(arena, configured), dir);
}
