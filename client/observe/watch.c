#include "client/observe/watch.h"

#include "client/observe/hook/protocol.h"
#include "client/observe/memory.h"
#include "client/observe/noise.h"
#include "client/observe/program.h"
#include "common/file.h"
#include "common/linux.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* One held system call. Its arena lasts for that call. */
struct event {
    struct watch *watch;
    struct arena *arena;
    pid_t pid;
    const uint64_t *args;
    const char *path; /* Its first, once that has been read. */
};

static bool peek(const struct event *event, uint64_t address, void *data, size_t size)
{
    if (memory_read(event->pid, address, data, size))
        return true;
    /* With a bad pointer or a dead caller, the call itself does nothing either. */
    if (errno != EFAULT && errno != ESRCH)
        event->watch->trace->doubt = "the memory of a tool cannot be read";
    return false;
}

static const char *peek_text(const struct event *event, uint64_t address)
{
    enum {
        PIECE = 1024 /* Divides the page size, so that no piece crosses into an unmapped page. */
    };
    AUTO(buf) text = {0};
    for (;;) {
        size_t size = PIECE - (address + text.size) % PIECE;
        char *room = buf_reserve(&text, size);
        if (!peek(event, address + text.size, room, size))
            return NULL;
        if (memchr(room, '\0', size))
            return arena_strdup(event->arena, text.data);
        buf_commit(&text, size);
    }
}

static const char *path_argument(const struct event *event, int dir_position, int path_position)
{
    struct arena *arena = event->arena;
    const char *path = path_position < 0 ? "" : peek_text(event, event->args[path_position]);
    int dir = dir_position < 0 ? AT_FDCWD : (int)event->args[dir_position];
    if (!path || (!*path && dir == AT_FDCWD))
        return NULL;
    event->watch->query.ending = *path ? query_ending(path) : NULL;
    const char *in_cwd = text_after(path, "/proc/self/cwd/");
    if (in_cwd) {
        path = in_cwd;
        dir = AT_FDCWD;
    }
    if (path[0] != '/' && (dir != AT_FDCWD || event->watch->moved)) {
        const char *base = file_link_target(
            arena, dir == AT_FDCWD ? arena_printf(arena, "/proc/%d/cwd", event->pid)
                                   : arena_printf(arena, "/proc/%d/fd/%d", event->pid, dir));
        if (!base || base[0] != '/') {
            event->watch->trace->doubt = "a tool used a folder that cannot be named";
            return NULL;
        }
        path = path_join(arena, base, path);
    }
    return path_tidy(arena, path);
}

static bool is_idle_look_at_clock(const struct event *event, const char *path)
{
    const char *const *idle = event->watch->expected.idle_clock_readers;
    const char *program =
        idle && path_is_time_zone(path)
            ? file_link_target(event->arena, arena_printf(event->arena, "/proc/%d/exe", event->pid))
            : NULL;
    return program && text_matches(path_base(program), idle);
}

static bool note(const struct event *event, const char *path, unsigned how)
{
    struct watch *watch = event->watch;
    if (!path || is_idle_look_at_clock(event, path) || trace_add(watch->trace, path, how))
        return true;
    watch->stream = arena_strdup(watch->trace->snapshot->arena, path);
    return false;
}

static unsigned open_access(uint64_t flags)
{
    if (flags & (O_PATH | O_DIRECTORY))
        return ACCESS_LOOK;
    if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_CREAT))
        return ACCESS_READ;
    if (flags & (O_TRUNC | O_EXCL))
        return ACCESS_WRITE;
    /* flock(1) creates its lock, and never writes it. */
    return (flags & O_APPEND) || (flags & O_ACCMODE) == O_RDONLY ? ACCESS_APPEND : ACCESS_UPDATE;
}

static bool executes(const struct event *event, const char *path)
{
    enum {
        KERNEL_SCRIPT_DEPTH = 5
    };
    struct watch *watch = event->watch;
    if (!path || !file_is_program(path))
        return note(event, path, ACCESS_LOOK);

    const struct expected *expected = &watch->expected;
    if (watch->executed && expected->program && !expected->program(expected->context, path)) {
        watch->unexpected = arena_strdup(watch->trace->snapshot->arena, path);
        return false;
    }
    watch->executed++;
    processes_add(&watch->processes, watch->trace->snapshot->arena, event->pid);

    const char *opened = path;
    for (int depth = 0; opened && depth < KERNEL_SCRIPT_DEPTH; depth++) {
        struct program program = program_inspect(event->arena, opened);
        note(event, opened, depth ? ACCESS_READ : ACCESS_READ | ACCESS_EXECUTE);
        opened = program.interpreter;
    }
    return true;
}

/* glibc asks the name service daemon about the user. Any other peer could supply anything. */
static void connects(const struct event *event, uint64_t address)
{
    struct sockaddr_un peer = {0};
    size_t size = event->args[2] < sizeof peer ? event->args[2] : sizeof peer - 1;
    if (peek(event, address, &peer, size) &&
        (peer.sun_family != AF_UNIX || !text_ends(peer.sun_path, "/nscd/socket")))
        event->watch->trace->doubt = "a tool talks to another process over a socket";
}

bool watch_may_pass(const struct watch *watch, const struct syscall_rule *rule)
{
    return watch->catch_up && (rule->number == SYS_openat || rule->number == SYS_statx);
}

bool watch_holds_readlink(const struct watch *watch)
{
    return watch->links || (!watch->catch_up && watch->trace->snapshot->has_links);
}

static bool asks_for_link(const struct watch *watch, const struct syscall_rule *rule,
                          uint64_t extra)
{
    bool is_lstat =
        rule->kind == SYSCALL_STAT_AT ? extra & AT_SYMLINK_NOFOLLOW : rule->how & ACCESS_LINK;
    return rule->kind == SYSCALL_READLINK || (watch->lstat_resolves && is_lstat);
}

static bool follow(struct event *event, const struct syscall_rule *rule)
{
    const struct watch *watch = event->watch;
    if (watch_may_pass(watch, rule) && event->args[0] >> 32 == HOOK_MARK)
        return true;
    if (watch->catch_up)
        watch->catch_up(watch->context);
    uint64_t extra = rule->extra < 0 ? 0 : event->args[rule->extra];
    bool for_link = asks_for_link(watch, rule, extra);
    if ((rule->kind == SYSCALL_STAT_AT && (extra & AT_EMPTY_PATH)) ||
        (for_link && !watch_holds_readlink(watch)))
        return true;
    const char *path = event->path = path_argument(event, rule->dir, rule->path);
    if (for_link)
        return !watch->links || note(event, path, ACCESS_LINK);
    switch (rule->kind) {
    case SYSCALL_OPEN_HOW:
        return !peek(event, extra, &extra, sizeof extra) || note(event, path, open_access(extra));
    case SYSCALL_OPEN:
        return note(event, path, open_access(extra));
    case SYSCALL_STAT_AT:
        return note(event, path,
                    extra & AT_SYMLINK_NOFOLLOW ? ACCESS_LOOK | ACCESS_LINK : ACCESS_LOOK);
    case SYSCALL_EXECUTE:
        return executes(event, path);
    case SYSCALL_MOVE:
        return note(event, path, rule->how) &&
               note(event, path_argument(event, rule->dir < 0 ? -1 : rule->extra - 1, rule->extra),
                    ACCESS_WRITE);
    case SYSCALL_CHDIR:
        event->watch->moved = true;
        return note(event, path, rule->how);
    case SYSCALL_CONNECT:
        connects(event, extra);
        return true;
    case SYSCALL_OPAQUE:
        event->watch->trace->doubt = "a tool reaches files in a way that cannot be followed";
        return true;
    default:
        return note(event, path, rule->how);
    }
}

bool watch_syscall(struct watch *watch, pid_t pid, uint32_t architecture, long number,
                   const uint64_t args[6])
{
    size_t count = 0;
    const struct syscall_rule *rules = watch_rules(&count);
    AUTO(arena) arena = {0};
    struct event event = {watch, &arena, pid, args, NULL};
    watch->query = (struct query){.kind = QUERY_NONE};
    if (architecture != watch_architecture())
        watch->trace->doubt = "a tool is built for another kind of processor";
    else
        for (size_t i = 0; i < count && !watch->stopping; i++)
            if (rules[i].number == number && !follow(&event, &rules[i]))
                watch_stop(watch);
            else if (rules[i].number == number && event.path && watch->query.ending)
                watch->query = query_of(watch->trace, number, args + rules[i].path + 1, event.path,
                                        watch->query.ending);
    if (!watch->stopping)
        return true;
    processes_kill_held(&watch->processes, watch->trace->snapshot->arena, pid);
    return false;
}

void watch_stop(struct watch *watch)
{
    watch->stopping = true;
    processes_kill(&watch->processes);
}

void watch_release(struct watch *watch)
{
    processes_reap(&watch->processes, watch->first);
    processes_release(&watch->processes);
    routes_finish(&watch->routes, watch->trace);
}
