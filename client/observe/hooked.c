#include "client/observe/hooked.h"

#include "client/observe/hook/protocol.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "hook_start: .incbin \"" HOOK_LIBRARY "\"\n"
        "hook_end:\n"
        ".popsection\n");
extern const char hook_start[] __attribute__((visibility("hidden")));
extern const char hook_end[] __attribute__((visibility("hidden")));

/* Both lie in memory, because a temporary folder may forbid executing from it. */
struct hook {
    int library, log;
};

static void hook_release(struct hook *hook)
{
    close_at(&hook->library);
    close_at(&hook->log);
}

static const char *name_of(struct arena *arena, int fd)
{
    return arena_printf(arena, "/proc/%d/fd/%d", getpid(), fd);
}

static bool hook_attach(struct hook *hook, struct arena *arena, struct strings *env)
{
    struct bytes library = {hook_start, (uintptr_t)hook_end - (uintptr_t)hook_start};
    if ((hook->library = memfd_create("hook", MFD_CLOEXEC)) < 0 ||
        (hook->log = memfd_create("absent", MFD_CLOEXEC)) < 0 ||
        !fd_write_all(hook->library, library, NULL))
        return false;
    *env = env_with(arena, env, "LD_PRELOAD", name_of(arena, hook->library));
    *env = env_with(arena, env, HOOK_LOG_VARIABLE, name_of(arena, hook->log));
    return true;
}

/* False if a path has appeared since. */
static bool add_absent(const struct hook *hook, struct trace *trace)
{
    AUTO(arena) arena = {0};
    AUTO(buf) log = {0};
    if (!fd_read_all(hook->log, &log, NULL) || (log.size && log.data[log.size - 1]))
        return false;
    for (const char *at = log.data; at < log.data + log.size; at += strlen(at) + 1) {
        const char *path = path_tidy(&arena, at);
        /* Such a path means another file in each process. */
        if (path_below(path, "/proc/self") || !trace_add(trace, path, ACCESS_READ))
            return false;
        const struct access *access = trace_find(trace, path);
        if (access && access->seen && access->seen->type != FILE_ABSENT)
            return false;
    }
    return true;
}

/* Another preloaded library may give paths its own meaning. With the options, gcc may never call
 * realpath(), and would run twice. */
static bool suits(const struct command *command)
{
    return !env_get(&command->env, "LD_PRELOAD") &&
           !strings_have(&command->argv, "-fno-canonical-system-headers") &&
           !strings_have(&command->argv, "-no-canonical-prefixes");
}

bool hooked_run(struct runner *runner, const struct command *command, struct watch *watch,
                struct run *run, struct error *err)
{
    AUTO(hook) hook = {-1, -1};
    struct command hooked = *command;
    struct trace empty = *watch->trace;
    struct watch first = {.trace = watch->trace, .greeting = watch->greeting};
    if (suits(command) && hook_attach(&hook, runner->arena, &hooked.env)) {
        if (!run_command(runner, &hooked, &first, run, err))
            return false;
        if (!first.unhooked && !first.moved && add_absent(&hook, watch->trace))
            return true;
        trace_release(watch->trace);
        *watch->trace = empty;
    }
    return run_command(runner, command, watch, run, err);
}
