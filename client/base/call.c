#include "client/base/call.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool same_file(const char *left, const char *right)
{
    struct stat a, b;
    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

const char *call_spelling(const struct call *call, const struct strings *env)
{
    const char *pwd = env_get(env, "PWD");
    return pwd && pwd[0] == '/' && !text_equal(pwd, call->cwd) && same_file(pwd, ".") ? pwd
                                                                                      : call->cwd;
}

void call_start_unset(struct call *call, struct arena *arena, const char *const *env)
{
    *call = (struct call){.arena = arena, .command.env = strings_from(arena, env)};
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    call->cwd = arena_strdup(arena, cwd ? cwd : ".");
    call->pwd = call_spelling(call, &call->command.env);

    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0)
        call->terminal = (struct terminal){true, size.ws_col};
}

void call_start(struct call *call, struct arena *arena, const char *const *env)
{
    call_start_unset(call, arena, env);
    settings_load(&call->settings, arena, &call->command.env, call->cwd);
}

static bool is_cache_name(const char *program_name)
{
    return text_matches(program_name, LIST("cubby", "ccache", "sccache", "buildcache"));
}

bool call_is_cache(struct arena *arena, const char *path)
{
    const char *real = file_real_path(arena, path);
    return (real && is_cache_name(path_base(real))) || same_file(path, "/proc/self/exe");
}

bool call_set_command(struct call *call, const char *const *argv, struct error *err)
{
    struct arena *arena = call->arena;
    struct command *command = &call->command;
    const char *name = call->wrapper ? command->program : argv[0];
    while (argv[1] && argv[1][0] != '-' && is_cache_name(path_base(name)))
        name = *++argv;
    command->argv = strings_from(arena, argv);
    bool skipped = strchr(name, '/') && call_is_cache(arena, name);
    struct strings candidates =
        process_candidates(arena, skipped ? path_base(name) : name, env_get(&command->env, "PATH"));
    EACH (path, &candidates) {
        if (!file_is_program(*path))
            continue;
        if (call_is_cache(arena, *path)) {
            skipped = true;
            continue;
        }
        /* Compilers look themselves up by argv[0] to find their parts. */
        if (skipped)
            command->argv.items[0] = *path;
        command->program = *path;
        return true;
    }
    if (!skipped && strchr(name, '/') && file_exists(name))
        return FAIL(err, ERR_DENIED, "%s: not an executable file", name);
    return FAIL(err, ERR_NOT_FOUND, "%s: command not found", name);
}

const char *call_boot_id(struct arena *arena)
{
    AUTO(buf) id = {0};
    return file_read("/proc/sys/kernel/random/boot_id", &id, NULL) ? arena_strdup(arena, id.data)
                                                                   : NULL;
}
