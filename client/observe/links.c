#include "client/observe/links.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "hook_start: .incbin \"" HOOK_LIBRARY "\"\n"
        "hook_end:\n"
        ".popsection\n");
extern const char hook_start[] __attribute__((visibility("hidden")));
extern const char hook_end[] __attribute__((visibility("hidden")));

enum {
    MOST_LINKS = 40 /* As in the kernel and glibc. */
};

/* The library lies in memory, because a temporary folder may forbid executing from it. */
static bool with_hook(struct arena *arena, int fd, struct command *command)
{
    struct bytes library = {hook_start, (uintptr_t)hook_end - (uintptr_t)hook_start};
    if (fd < 0 || !fd_write_all(fd, library, NULL))
        return false;
    const char *others = env_get(&command->env, "LD_PRELOAD");
    command->env =
        env_with(arena, &command->env, "LD_PRELOAD",
                 arena_printf(arena, "%s /proc/%d/fd/%d", others ? others : "", getpid(), fd));
    return true;
}

/* With these options it may never call realpath(), and few of its calls are readlink(). */
static bool resolves_paths(const struct command *command)
{
    return !strings_have(&command->argv, "-fno-canonical-system-headers") &&
           !strings_have(&command->argv, "-no-canonical-prefixes");
}

bool links_run(struct runner *runner, const struct command *command, struct watch *watch,
               struct run *run, struct error *err)
{
    AUTO_CLOSE int fd = resolves_paths(command) ? memfd_create("hook", MFD_CLOEXEC) : -1;
    struct command hooked = *command;
    struct trace empty = *watch->trace;
    struct watch first = {.trace = watch->trace};
    if (with_hook(runner->arena, fd, &hooked)) {
        if (!run_command(runner, &hooked, &first, run, err))
            return false;
        if (!first.unhooked)
            return true;
        trace_release(watch->trace);
        *watch->trace = empty;
    }
    return run_command(runner, command, watch, run, err);
}

static const char *target_of(struct arena *arena, struct trace *trace, const char *path)
{
    trace_add(trace, path, ACCESS_LINK);
    const struct access *access = trace_find(trace, path);
    return access && access->seen ? snapshot_link(trace->snapshot, access->seen)
                                  : file_link_target(arena, path);
}

const char *links_follow(struct arena *arena, struct trace *trace, const char *path)
{
    const char *real = "/";
    for (int links = 0; *(path += strspn(path, "/"));) {
        const char *name = arena_copy(arena, path, strcspn(path, "/"));
        path += strlen(name);
        if (text_matches(name, LIST(".", ".."))) {
            real = name[1] ? path_dir(arena, real) : real;
            continue;
        }
        const char *next = path_join(arena, real, name), *target = target_of(arena, trace, next);
        if (!target) {
            real = next;
            continue;
        }
        if (++links > MOST_LINKS)
            return NULL;
        real = target[0] == '/' ? "/" : real;
        path = arena_printf(arena, "%s%s", target, path);
    }
    return real;
}
