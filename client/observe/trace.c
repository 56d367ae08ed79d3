#include "client/observe/trace.h"

#include "client/observe/noise.h"
#include "client/observe/stamp.h"
#include "common/path.h"

struct access *trace_find(const struct trace *trace, const char *path)
{
    return table_get(&trace->by_path, bytes_of(path));
}

static struct access *append(struct trace *trace, const struct access *first)
{
    struct arena *arena = trace->snapshot->arena;
    struct access *access = NEW(arena, struct access);
    *access = *first;
    PUSH(arena, &trace->accesses, access);
    table_put(&trace->by_path, bytes_of(access->path), access);
    return access;
}

bool trace_add(struct trace *trace, const char *path, unsigned how)
{
    struct access *access = trace_find(trace, path);
    if (access && (access->how & how) == how)
        return true;
    if (!access) {
        enum path_class class = path_classify(path);
        trace->hardware |= class == PATH_HARDWARE;
        if (class != PATH_ORDINARY && class != PATH_AMBIENT)
            return class != PATH_STREAM || !(how & (ACCESS_READ | ACCESS_CHANGE));
        bool own = (trace->scratch && path_below(path, trace->scratch)) || how == ACCESS_WRITE;
        struct seen *seen = own ? NULL : snapshot_see(trace->snapshot, path);
        access = append(
            trace,
            &(struct access){.path = seen ? seen->path : arena_strdup(trace->snapshot->arena, path),
                             .seen = seen,
                             .ambient = class == PATH_AMBIENT});
    }
    /* What the work reads back after writing it is no input. */
    if (access->how & ACCESS_CHANGE)
        how &= ACCESS_CHANGE;
    access->how |= how;

    struct seen *seen = access->seen;
    if (!seen)
        return true;
    if (how & ACCESS_EXECUTE)
        snapshot_real_path(trace->snapshot, seen);
    /* The stamp of a young file proves nothing, so its contents are pinned before the tool
     * reads. */
    struct digest digest;
    bool pin = (how & ACCESS_LIST) ||
               ((how & ACCESS_READ) && seen_is_file(seen) && !seen->settled && !access->ambient);
    if (pin && !snapshot_digest(trace->snapshot, seen, &digest))
        trace->doubt = arena_printf(trace->snapshot->arena, "%s changed during the compile", path);
    if (how & ACCESS_LINK)
        access->linked |= snapshot_link(trace->snapshot, seen) != NULL;
    return seen->type != FILE_SPECIAL || !(how & ACCESS_READ);
}

bool access_reads_file(const struct access *access)
{
    return access->seen && (access->how & ACCESS_READ) && seen_is_file(access->seen);
}

bool access_is_input(const struct access *access)
{
    if (!access->seen)
        return false;
    if (access->how & ACCESS_CHANGE)
        return access_reads_file(access) || access->how == ACCESS_REMOVE ||
               access->how == (ACCESS_REMOVE | ACCESS_LOOK);
    /* gcc asks for the target of every folder on the way to a header. Few are links. */
    return access->how != ACCESS_LINK || access->linked;
}

static bool access_is_doubted(const struct trace *trace, const struct access *access)
{
    /* A path that is no input because it is no link was one for a moment. */
    return access->seen && (access->how == ACCESS_LINK || access_is_input(access)) &&
           snapshot_doubts(trace->snapshot, access->seen);
}

void trace_add_input(struct trace *trace, const struct access *access)
{
    unsigned how = access->how & ACCESS_INPUT;
    if (!access->linked)
        how &= ~(unsigned)ACCESS_LINK;
    struct access *known = trace_find(trace, access->path);
    if (!known)
        known = append(trace, &(struct access){.path = access->path,
                                               .seen = access->seen,
                                               .ambient = access->ambient});
    known->how |= how | ACCESS_LOOK;
    known->linked |= (how & ACCESS_LINK) != 0;
}

void trace_add_seen(struct trace *trace, struct seen *seen, unsigned how, bool ambient)
{
    trace_add_input(trace,
                    &(struct access){seen->path, how, seen, ambient, .linked = how & ACCESS_LINK});
}

void trace_merge(struct trace *trace, const struct trace *more)
{
    EACH (access, &more->accesses)
        if (access_is_input(*access) || access_is_doubted(more, *access))
            trace_add_input(trace, *access);
    trace->hardware |= more->hardware;
    if (!trace->doubt)
        trace->doubt = more->doubt;
}

static bool needs_contents(const struct access *access)
{
    return access_reads_file(access) || (access->how & ACCESS_LIST);
}

const char *trace_doubted(const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (access_is_doubted(trace, *access))
            return (*access)->path;
    return NULL;
}

/* Whether the work only looked at the path, and then wrote that file by another name. gcc resolves
 * the name of its output, and before glibc 2.33, realpath() does so with lstat(). */
static bool is_own_output(const struct trace *trace, const struct access *access)
{
    struct seen now = seen_now(access->path);
    if (needs_contents(access) || !seen_is_file(&now))
        return false;
    EACH (other, &trace->accesses)
        if ((*other)->how & ACCESS_WRITE) {
            struct seen written = seen_now((*other)->path);
            if (*other != access && stamp_same_file(&written.stamp, &now.stamp))
                return true;
        }
    return false;
}

const char *trace_changed(const struct trace *trace, const struct trace *checked)
{
    EACH (item, &trace->accesses) {
        const struct access *access = *item,
                            *same = checked ? trace_find(checked, access->path) : NULL;
        if (same && access_is_input(same) && needs_contents(same) >= needs_contents(access))
            continue;
        if (access_is_input(access) && !access->ambient &&
            !snapshot_holds(trace->snapshot, access->seen, needs_contents(access)) &&
            !is_own_output(trace, access))
            return access->path;
    }
    return trace_doubted(trace);
}

void trace_release(struct trace *trace)
{
    table_release(&trace->by_path);
}
