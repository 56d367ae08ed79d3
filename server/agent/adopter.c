#include "server/agent/adopter.h"

#include "common/file.h"
#include "common/resources.h"
#include "common/text.h"
#include "proto/wire/release.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_local_daemon(struct arena *arena, const char *process)
{
    static const char start[] = "/cubbyd\0--local";
    AUTO(buf) command = {0};
    return file_read(arena_printf(arena, "/proc/%s/cmdline", process), &command, NULL) &&
           command.size && memmem(command.data, command.size, start, sizeof start);
}

bool adopter_waits(void)
{
    /* Unless `cubby` started it, the parent is whoever did, and wants it to run. */
    pid_t parent = getppid();
    if (parent <= 1 || !getenv(RELEASE_STARTER_VARIABLE))
        return false;
    AUTO(arena) arena = {0};
    struct strings children = {0};
    resources_add_children(&arena, arena_printf(&arena, "%d", parent), &children);
    EACH (child, &children)
        if (!is_local_daemon(&arena, *child))
            return false;
    return strings_have(&children, arena_printf(&arena, "%d", getpid()));
}

static bool status_has(struct arena *arena, const char *process, const char *const *lines)
{
    AUTO(buf) status = {0};
    return file_read(arena_printf(arena, "/proc/%s/status", process), &status, NULL) &&
           bytes_contain_any(buf_bytes(&status), lines);
}

/* To try it out would leave a zombie. These programs are the usual ways to keep a container up. */
bool adopter_never_reaps(void)
{
    if (getppid() != 1)
        return false;
    AUTO(arena) arena = {0};
    struct strings children = {0};
    resources_add_children(&arena, "1", &children);
    EACH (child, &children)
        if (status_has(&arena, *child, LIST("\nState:\tZ")))
            return true;
    return status_has(&arena, "1", LIST("Name:\tsleep\n", "Name:\ttail\n", "Name:\tcat\n"));
}
