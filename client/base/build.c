#include "client/base/build.h"

#include "client/base/ci.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PARENT_VARIABLE "CALL_PARENT"

enum {
    MOST_ANCESTORS = 32,
    PARENT_FIELD = 4,
    START_FIELD = 22,
};

struct process {
    char stat[512]; /* The start of /proc/PID/stat, which the others point into. */
    const char *name, *start;
    long parent;
};

static bool process_read(long pid, struct process *process)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%ld/stat", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, process->stat, sizeof process->stat - 1);
    process->stat[size < 0 ? 0 : size] = '\0';
    char *name = strchr(process->stat, '('), *at = strrchr(process->stat, ')');
    if (!name || !at)
        return false;
    *at++ = '\0';
    process->name = name + 1;
    for (int field = 3; field <= START_FIELD && at; field++, at = strchr(at, ' ')) {
        *at++ = '\0';
        process->start = at;
        if (field == PARENT_FIELD)
            process->parent = strtol(at, NULL, 10);
    }
    if (at)
        *at = '\0';
    return at != NULL;
}

static long parent_of(const struct call *call)
{
    const char *outer = call->wrapper ? env_get(&call->settings.variables, PARENT_VARIABLE) : NULL;
    return outer ? strtol(outer, NULL, 10) : getppid();
}

/* A script's process has the script's name, but the shell is its program. */
static bool is_shell(struct arena *arena, long pid, const char *name)
{
    const char *const *shells = LIST("sh", "dash", "bash", "ash", "busybox");
    if (text_matches(name, shells))
        return true;
    const char *program = file_link_target(arena, arena_printf(arena, "/proc/%ld/exe", pid));
    return program && text_matches(path_base(program), shells);
}

/* The outermost build tool that is reached through build tools and shells alone. A hit pays for
 * each step of this, so it ends at the first other program. */
static void find_tool(const struct call *call, Local__Membership *membership)
{
    struct process process;
    long pid = parent_of(call);
    for (int count = 0; count < MOST_ANCESTORS && pid > 0 && process_read(pid, &process); count++) {
        if (text_matches(process.name,
                         LIST("ninja", "ninja-build", "samu", "make", "gmake", "bmake", "cmake",
                              "meson", "scons", "b2", "xmake", "cargo"))) {
            membership->build->name = arena_strdup(call->arena, process.name);
            membership->run = arena_printf(call->arena, "%ld %s", pid, process.start);
        } else if (!is_shell(call->arena, pid, process.name)) {
            return;
        }
        pid = process.parent;
    }
}

Local__Membership *build_of(const struct call *call)
{
    struct arena *arena = call->arena;
    const struct settings *settings = &call->settings;
    Local__Membership *membership = message_new(arena, &local__membership__descriptor);
    Cubby__Build *build = membership->build = message_new(arena, &cubby__build__descriptor);
    const char *job = ci_job(settings), *job_name = job ? ci_job_name(settings) : NULL;
    build->commit = text_printable(arena, ci_commit(settings));
    if (job) {
        build->ci_job = text_printable(arena, job);
        build->runner = text_printable(arena, ci_runner(settings));
    }

    if (settings->build) {
        build->name = text_printable(arena, settings->build);
        membership->is_named = true;
    } else if (job) {
        build->name =
            text_printable(arena, job_name ? arena_printf(arena, "%s %s", job_name, job) : job);
        membership->run = text_printable(arena, ci_attempt(settings));
    } else {
        find_tool(call, membership);
    }
    return membership;
}

struct strings build_variables(const struct call *call)
{
    struct strings variables = {0};
    strings_push(call->arena, &variables,
                 arena_printf(call->arena, PARENT_VARIABLE "=%ld", parent_of(call)));
    EACH (variable, &call->settings.variables)
        if (ci_reads_variable(*variable))
            strings_push(call->arena, &variables, *variable);
    return variables;
}
