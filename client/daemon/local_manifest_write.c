#include "client/daemon/local_manifest.h"
#include "client/daemon/local_manifest_format.h"
#include "client/observe/stamp.h"
#include "common/path.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_SIBLINGS = 4
};

static void add_padded(struct buf *out, const void *data, size_t size)
{
    static const char zeros[8];
    buf_add(out, data, size);
    buf_add(out, zeros, local_manifest_padded(size) - size);
}

static void add_fact(struct buf *out, struct fact fact, const struct fact_state *state,
                     const char *path)
{
    fact.has_state = state != NULL;
    fact.size = (uint32_t)(sizeof fact + (state ? sizeof *state : 0) +
                           local_manifest_padded(strlen(path) + 1));
    buf_add(out, &fact, sizeof fact);
    if (state)
        buf_add(out, state, sizeof *state);
    add_padded(out, path, strlen(path) + 1);
}

static bool add_access(struct buf *out, struct snapshot *snapshot, const struct access *access,
                       uint16_t siblings)
{
    struct seen *seen = access->seen;
    unsigned how = access->how & (ACCESS_INPUT | ACCESS_STAMP);
    if (!seen_is_file(seen))
        how &= ~(unsigned)(ACCESS_READ | ACCESS_EXECUTE);
    if (seen->type != FILE_FOLDER)
        how &= ~(unsigned)ACCESS_LIST;
    if (!access->linked)
        how &= ~(unsigned)ACCESS_LINK;
    struct fact fact = {.how = (uint16_t)(how | ACCESS_LOOK),
                        .type = (uint8_t)seen->type,
                        .lasts = (how & (ACCESS_CONTENTS | ACCESS_LINK)) &&
                                 snapshot_stamp_lasts(snapshot, seen),
                        .ambient = access->ambient,
                        .siblings = siblings};
    struct fact_state state = {.stamp = seen->stamp};
    if (how & ACCESS_CONTENTS) {
        /* What was edited in place since its first look may have been read in either state. */
        struct seen now = seen_now(seen->path);
        if (!stamp_equal(&now.stamp, &seen->stamp) ||
            !snapshot_digest(snapshot, seen, &state.digest))
            return false;
    }
    state.target = fact_target(snapshot, seen, how);
    add_fact(out, fact, how & ~(unsigned)ACCESS_LOOK ? &state : NULL, access->path);
    return true;
}

struct guard {
    struct seen folder;
    VEC(const struct access *) absent;
};

struct guards {
    struct arena *arena;
    struct table by_path;
    VEC(struct guard *) used;
};

static void guards_release(struct guards *guards)
{
    table_release(&guards->by_path);
}

static struct guard *guard_at(struct guards *guards, const char *path)
{
    struct guard *guard = table_get(&guards->by_path, bytes_of(path));
    if (!guard) {
        guard = NEW(guards->arena, struct guard);
        guard->folder = seen_now(path);
        table_put(&guards->by_path, bytes_of(path), guard);
    }
    return guard;
}

/* Puts the path under the nearest folder that exists. */
static bool guard_absent(struct guards *guards, const struct access *access)
{
    struct guard *guard = guard_at(guards, path_dir(guards->arena, access->path));
    while (guard->folder.type == FILE_ABSENT && strchr(guard->folder.path + 1, '/'))
        guard = guard_at(guards, path_dir(guards->arena, guard->folder.path));
    if (guard->folder.type != FILE_FOLDER || access->linked)
        return false;
    if (!guard->absent.count)
        PUSH(guards->arena, &guards->used, guard);
    PUSH(guards->arena, &guard->absent, access);
    return true;
}

static void add_guard(struct buf *out, struct snapshot *snapshot, const struct guard *guard)
{
    AUTO(buf) absent = {0};
    EACH (access, &guard->absent)
        add_access(&absent, snapshot, *access, 0);
    size_t start = out->size;
    if (guard->absent.count > 1)
        add_fact(out, (struct fact){.guarded = (uint32_t)absent.size}, &(struct fact_state){0},
                 guard->folder.path);
    buf_add(out, absent.data, absent.size);
    if (guard->absent.count > 1)
        fact_stamp_guard(snapshot, (struct fact *)(out->data + start));
}

struct listed {
    const struct access *access;
    size_t folder_length;
};

static int by_folder(const void *left, const void *right)
{
    const struct listed *a = left, *b = right;
    if (a->folder_length != b->folder_length)
        return a->folder_length < b->folder_length ? -1 : 1;
    return strcmp(a->access->path, b->access->path);
}

/* The kernel walks a whole path for each stat(), so files of one folder are put together. */
static bool add_by_folder(struct buf *out, struct snapshot *snapshot, struct listed *items,
                          size_t count)
{
    if (count)
        qsort(items, count, sizeof *items, by_folder);
    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t length = items[start].folder_length;
        while (end < count && end - start < UINT16_MAX && items[end].folder_length == length &&
               strncmp(items[end].access->path, items[start].access->path, length) == 0)
            end++;
        for (size_t i = start; i < end; i++)
            if (!add_access(out, snapshot, items[i].access,
                            i == start && length && end - start >= FEWEST_SIBLINGS
                                ? (uint16_t)(end - start)
                                : 0))
                return false;
    }
    return true;
}

Local__Entry *local_manifest_entry(const struct trace *facts, struct bytes value)
{
    struct arena *arena = facts->snapshot->arena;
    AUTO(buf) body = {0};
    AUTO(guards) guards = {.arena = arena};
    if (facts->doubt || trace_doubted(facts))
        return NULL;
    buf_add(&body,
            &(struct local_manifest_header){.version = LOCAL_MANIFEST_VERSION,
                                            .by_contents = facts->snapshot->by_contents,
                                            .value_size = (uint32_t)value.size,
                                            .boot = local_manifest_boot()},
            sizeof(struct local_manifest_header));
    add_padded(&body, value.data, value.size);
    VEC(struct listed) present = {0};
    EACH (item, &facts->accesses) {
        const struct access *access = *item;
        if (!access_is_input(access) ||
            (access->seen->type == FILE_ABSENT && guard_absent(&guards, access)))
            continue;
        const char *slash = strrchr(access->path, '/');
        PUSH(arena, &present,
             (struct listed){access, slash && slash[1] ? (size_t)(slash - access->path) : 0});
    }
    if (!add_by_folder(&body, facts->snapshot, present.items, present.count))
        return NULL;
    EACH (guard, &guards.used)
        add_guard(&body, facts->snapshot, *guard);
    return daemon_entry(arena, LOCAL__KIND__KIND_LOCAL, arena_take(arena, &body));
}

void local_manifest_put_digest(struct daemon *daemon, const struct digest *key,
                               const struct trace *facts, const struct digest *value)
{
    Local__Entry *entry =
        local_manifest_entry(facts, (struct bytes){(const char *)value, sizeof *value});
    if (entry)
        (void)!daemon_put(daemon, key, entry, NULL);
}
