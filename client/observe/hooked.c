#include "client/observe/hooked.h"

#include "client/observe/links.h"
#include "client/observe/method.h"
#include "client/observe/noise.h"
#include "client/observe/stamp.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

__asm__(".pushsection .rodata\n"
        "hook_start: .incbin \"" HOOK_LIBRARY "\"\n"
        "hook_end:\n"
        ".popsection\n");
extern const char hook_start[] __attribute__((visibility("hidden")));
extern const char hook_end[] __attribute__((visibility("hidden")));

/* Both files lie in memory, because a temporary folder may forbid executing from it. */
struct hook {
    int library_fd, log_fd;
    struct hook_log *log;
    uint64_t heard; /* Bytes of the log. */
    struct watch watch;
    const char *cwd;
    struct trace *links; /* Gets the paths that are resolved. */
    unsigned greetings[HOOK_RESOLVED];
    const char *doubted; /* A path that is not as the tool found it. */
};

static void hook_release(struct hook *hook)
{
    close_at(&hook->library_fd);
    close_at(&hook->log_fd);
    if (hook->log)
        munmap(hook->log, sizeof *hook->log);
}

static const char *name_of(struct arena *arena, int fd)
{
    return arena_printf(arena, "/proc/%d/fd/%d", getpid(), fd);
}

/* Another preloaded library may give paths its own meaning. The log would count towards a limit on
 * files or on the compiler's addresses. In a PID namespace that has another's /proc, the files'
 * names would mean another process. */
static bool is_usable(const struct strings *env)
{
    struct rlimit file, addresses;
    return !env_get(env, "LD_PRELOAD") && getrlimit(RLIMIT_FSIZE, &file) == 0 &&
           file.rlim_cur >= sizeof(struct hook_log) && getrlimit(RLIMIT_AS, &addresses) == 0 &&
           addresses.rlim_cur == RLIM_INFINITY && method_has_own_proc();
}

static bool hook_attach(struct hook *hook, struct arena *arena, struct strings *env)
{
    struct bytes library = {hook_start, (uintptr_t)hook_end - (uintptr_t)hook_start};
    if (!is_usable(env) || !(hook->cwd = file_link_target(arena, "/proc/self/cwd")) ||
        (hook->library_fd = memfd_create("hook", MFD_CLOEXEC)) < 0 ||
        (hook->log_fd = memfd_create("log", MFD_CLOEXEC)) < 0 ||
        !fd_write_all(hook->library_fd, library, NULL) ||
        ftruncate(hook->log_fd, sizeof *hook->log) != 0)
        return false;
    void *log = mmap(NULL, sizeof *hook->log, PROT_READ | PROT_WRITE, MAP_SHARED, hook->log_fd, 0);
    if (log == MAP_FAILED)
        return false;
    hook->log = log;
    hook->log->settled_before =
        hook->watch.trace->snapshot->by_contents ? INT64_MIN : stamp_settled_before();
    *env = env_with(arena, env, "LD_PRELOAD", name_of(arena, hook->library_fd));
    *env = env_with(arena, env, HOOK_LOG_VARIABLE, name_of(arena, hook->log_fd));
    return true;
}

/* With thousands of search folders, most of what is recorded would lie below missing ones. Where
 * such a folder is absent, so is the path. Where it is not, a hit is lost, so small traces keep
 * their paths. */
static struct seen *folder_for_absent(const struct trace *trace, const char *path)
{
    enum {
        MANY_PATHS = 10000
    };
    return trace->accesses.count > MANY_PATHS && path_classify(path) == PATH_ORDINARY
               ? snapshot_missing_folder(trace->snapshot, path)
               : NULL;
}

/* False if the path is no longer as the tool found it. */
static bool add_record(struct hook *hook, struct arena *arena, const struct hook_record *record)
{
    if (record->kind < HOOK_RESOLVED) {
        hook->greetings[record->kind]++;
        return true;
    }
    const char *said = record->data + strlen(record->data) + 1;
    if (hook->watch.moved && record->data[0] != '/')
        return false;
    if (record->kind == HOOK_RESOLVED) {
        const char *real =
            links_follow(arena, hook->links, path_join(arena, hook->cwd, record->data));
        if (*said)
            return text_equal(real, said);
    }
    const char *path = path_tidy(arena, record->data);
    if (record->kind == HOOK_RESOLVED || record->kind == HOOK_UNRESOLVED)
        return folder_for_absent(hook->watch.trace, path) ||
               snapshot_see(hook->watch.trace->snapshot, path)->type == FILE_ABSENT;
    struct seen *folder =
        record->kind == HOOK_ABSENT ? folder_for_absent(hook->watch.trace, path) : NULL;
    if (folder)
        return trace_add(hook->watch.trace, folder->path, ACCESS_LOOK);
    /* Such a path means another file in each process. */
    if (path_below(path, "/proc/self") || !trace_add(hook->watch.trace, path, ACCESS_READ))
        return false;
    struct access *access = trace_find(hook->watch.trace, path);
    const struct seen *seen = access ? access->seen : NULL;
    if (!seen || record->kind == HOOK_ABSENT)
        return !seen || seen->type == FILE_ABSENT;
    struct stamp stamp;
    memcpy(&stamp, said, sizeof stamp);
    return stamp_equal(&seen->stamp, &stamp);
}

static void catch_up(void *context)
{
    struct hook *hook = context;
    while (!hook->doubted && hook->heard + sizeof(struct hook_record) <= HOOK_LOG_ROOM) {
        AUTO(arena) arena = {0};
        const struct hook_record *record = (const void *)(hook->log->records + hook->heard);
        uint32_t size = record->size;
        if (!size)
            return;
        hook->doubted = add_record(hook, &arena, record) ? NULL : record->data;
        hook->heard += size;
    }
}

static bool run_attached(struct runner *runner, struct hook *hook, const struct command *command,
                         struct run *run, struct error *err)
{
    hook->watch.catch_up = catch_up;
    hook->watch.context = hook;
    if (!run_command(runner, command, &hook->watch, run, err))
        return false;
    catch_up(hook);
    return true;
}

static bool run_again(struct runner *runner, const struct command *command, struct watch *watch,
                      const struct trace *empty, struct run *run, struct error *err)
{
    trace_release(watch->trace);
    *watch->trace = *empty;
    return run_command(runner, command, watch, run, err);
}

bool hooked_pass(struct runner *runner, const struct command *command, enum hook_report greeting,
                 struct watch *watch, bool *served, struct run *run, struct error *err)
{
    AUTO(hook) hook = {-1, -1, .watch = *watch, .links = watch->trace};
    hook.watch.links = false;
    struct command hooked = *command;
    struct trace empty = *watch->trace;
    if (!hook_attach(&hook, runner->arena, &hooked.env))
        return run_command(runner, command, watch, run, err);
    if (!run_attached(runner, &hook, &hooked, run, err))
        return false;
    *served = !hook.doubted && hook.heard == hook.log->used && !hook.watch.moved &&
              hook.greetings[greeting] == hook.watch.executed;
    return *served || run_again(runner, command, watch, &empty, run, err);
}

bool hooked_compile(struct runner *runner, const struct command *command, struct watch *watch,
                    struct run *run, struct error *err)
{
    /* The pass has recorded the links. Here they are only compared with what it found. */
    AUTO(trace) links = {.snapshot = watch->trace->snapshot, .scratch = watch->trace->scratch};
    AUTO(hook) hook = {-1, -1, .watch = *watch, .links = &links};
    struct command hooked = *command;
    struct trace empty = *watch->trace;
    if (!hook_attach(&hook, runner->arena, &hooked.env))
        return run_command(runner, command, watch, run, err);
    if (!run_attached(runner, &hook, &hooked, run, err))
        return false;
    if (run->status && (hook.doubted || hook.greetings[HOOK_LOADED] != hook.watch.executed))
        return run_again(runner, command, watch, &empty, run, err);
    if (hook.doubted)
        watch->trace->doubt =
            arena_printf(runner->arena, "%s changed during the compile", hook.doubted);
    else if (hook.heard != hook.log->used && hook.log->used <= HOOK_LOG_ROOM)
        watch->trace->doubt = "a tool ended while it opened a file";
    return true;
}
