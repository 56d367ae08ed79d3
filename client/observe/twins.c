#include "client/observe/twins.h"

#include "common/clock.h"

#include <sys/stat.h>

static struct bytes contents_of(const struct seen *seen)
{
    return (struct bytes){(const char *)seen->digest.hash, HASH_SIZE};
}

static bool has_contents(const struct trace *trace, const struct access *access)
{
    struct digest digest;
    return access_reads_file(access) && !access->ambient && access->seen->stamp.size &&
           snapshot_digest(trace->snapshot, access->seen, &digest);
}

/* Returns the position of the first twin that had this identity. */
static uint32_t first_with(struct arena *arena, struct table *known, const char *identity,
                           size_t position)
{
    uint32_t *first = table_get(known, bytes_of(identity));
    if (!first) {
        *(first = NEW(arena, uint32_t)) = (uint32_t)position;
        table_put(known, bytes_of(identity), first);
    }
    return *first;
}

struct twins twins_find(const struct trace *trace)
{
    struct arena *arena = trace->snapshot->arena;
    AUTO(table) once = {0};
    AUTO(table) again = {0};
    AUTO(table) known = {0};
    EACH (access, &trace->accesses)
        if (has_contents(trace, *access)) {
            struct bytes contents = contents_of((*access)->seen);
            table_put(table_get(&once, contents) ? &again : &once, contents, *access);
        }
    struct twins twins = {0};
    EACH (access, &trace->accesses) {
        struct seen *seen = (*access)->seen;
        struct stat status = {0};
        if (!again.count || !has_contents(trace, *access) || !table_get(&again, contents_of(seen)))
            continue;
        stat(seen->path, &status);
        const char *file = arena_printf(arena, "%ju %ju", (uintmax_t)status.st_dev,
                                        (uintmax_t)status.st_ino),
                   *time = arena_printf(arena, "%s %jd", digest_hex(&seen->digest).text,
                                        (intmax_t)(seen->stamp.modified / NS_PER_S));
        struct twin twin = {seen, first_with(arena, &known, file, twins.count),
                            first_with(arena, &known, time, twins.count)};
        PUSH(arena, &twins, twin);
    }
    return twins;
}
