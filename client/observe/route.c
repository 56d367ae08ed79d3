#include "client/observe/route.h"

#include "client/observe/program.h"
#include "client/observe/stamp.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>

enum {
    MOST_LINKS = 40, /* As in the kernel. */
    MOST_LOOKS = 3
};

/* One name on a route. No link leads to its path. */
struct stop {
    const char *path;
    const char *target; /* If it is a link. */
    const char *goal;   /* The path of the first query that passed it. */
    struct file_status status;
};

static const struct stop *stop_at(struct routes *routes, struct arena *arena, const char *path,
                                  const char *goal)
{
    struct stop *stop = table_get(&routes->by_path, bytes_of(path));
    struct file_status status;
    if (stop || !status_read(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, &status))
        return stop;
    stop = NEW(arena, struct stop);
    *stop =
        (struct stop){arena_strdup(arena, path),
                      S_ISLNK(status.mode) ? file_link_target(arena, path) : NULL, goal, status};
    table_put(&routes->by_path, bytes_of(stop->path), stop);
    PUSH(arena, &routes->stops, stop);
    return stop;
}

static void walk(struct routes *routes, struct arena *lasting, const char *goal)
{
    AUTO(arena) arena = {0};
    const char *rest = goal, *here = *goal == '/' ? "/" : "";
    for (int links = 0; links <= MOST_LINKS && *(rest += strspn(rest, "/"));) {
        const char *name = arena_copy(&arena, rest, strcspn(rest, "/"));
        const char *next = path_join(&arena, here, name);
        rest += strlen(name);
        const struct stop *stop = stop_at(routes, lasting, next, goal);
        if (!stop || path_below(next, "/proc"))
            return;
        if (stop->target) {
            links++;
            here = *stop->target == '/' ? "/" : here;
            rest = arena_printf(&arena, "%s%s", stop->target, rest);
        } else {
            here = next;
        }
    }
}

/* The route is stamped first, so it leads to what the second look finds. */
static void pin(struct routes *routes, struct snapshot *snapshot, struct seen *seen)
{
    walk(routes, snapshot->arena, seen->path);
    struct seen now = seen_now(seen->path);
    if (now.type != seen->type || !stamp_same_file(&now.stamp, &seen->stamp))
        snapshot_doubt(snapshot, seen);
}

void routes_pin(struct routes *routes, struct trace *trace, const struct query *query)
{
    AUTO(arena) arena = {0};
    struct snapshot *snapshot = trace->snapshot;
    struct seen *seen = query->seen;
    pin(routes, snapshot, seen);
    if (query->kind == QUERY_READLINK &&
        !text_equal(file_link_target(&arena, seen->path), snapshot_link(snapshot, seen)))
        snapshot_doubt(snapshot, seen);
    if (query->kind != QUERY_EXECUTE || !query->starts)
        return;
    if (!text_equal(file_real_path(&arena, seen->path), snapshot_real_path(snapshot, seen)))
        snapshot_doubt(snapshot, seen);
    const char *loader = program_inspect(&arena, seen->path).interpreter;
    if (loader)
        pin(routes, snapshot, snapshot_see(snapshot, loader));
}

/* A file that comes or goes sets both times of its folder to one value. Renaming the folder sets
 * only the change time. So does overlayfs when it copies a folder up, but that copy is newly born.
 */
static bool is_unmoved(const struct file_status *before, const struct file_status *now)
{
    struct stamp first = stamp_of(before), last = stamp_of(now);
    if (!stamp_same_file(&first, &last) || first.mount != last.mount)
        return false;
    return first.changed == last.changed ||
           (S_ISDIR(now->mode) &&
            (last.changed == last.modified || status_ns(before->born) != status_ns(now->born)));
}

static bool holds(const struct stop *stop)
{
    /* A look in the midst of a write may find one time set and not yet the other. */
    struct file_status now;
    for (int looks = 0; looks < MOST_LOOKS; looks++)
        if (status_read(AT_FDCWD, stop->path, AT_SYMLINK_NOFOLLOW, &now) &&
            is_unmoved(&stop->status, &now))
            return true;
    return false;
}

void routes_finish(struct routes *routes, struct trace *trace)
{
    EACH (stop, &routes->stops) {
        const struct access *goal = trace_find(trace, (*stop)->goal);
        bool own = goal && (goal->how & ACCESS_CHANGE) && !S_ISDIR((*stop)->status.mode);
        if (!trace->doubt && !own && !holds(*stop))
            trace->doubt = arena_printf(trace->snapshot->arena, "%s changed during the compile",
                                        (*stop)->path);
    }
    table_release(&routes->by_path);
    *routes = (struct routes){0};
}
