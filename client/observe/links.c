#include "client/observe/links.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    MOST_LINKS = 40 /* As in the kernel and glibc. */
};

static const char *target_of(struct arena *arena, struct trace *trace, const char *path)
{
    trace_add(trace, path, ACCESS_LINK);
    const struct access *access = trace_find(trace, path);
    return access && access->seen ? snapshot_link(trace->snapshot, access->seen)
                                  : file_link_target(arena, path);
}

static bool is_absent(const struct trace *trace, const char *path)
{
    const struct access *access = trace_find(trace, path);
    return access && access->seen && access->seen->type == FILE_ABSENT;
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
        if (!target && is_absent(trace, next))
            return NULL;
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
