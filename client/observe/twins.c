#include "client/observe/twins.h"

#include "common/clock.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    MARK_SIZE = sizeof BYTE_ORDER_MARK - 1
};

static bool starts_with_mark(const char *path)
{
    char start[MARK_SIZE];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, start, MARK_SIZE) == MARK_SIZE &&
           memcmp(start, BYTE_ORDER_MARK, MARK_SIZE) == 0;
}

/* gcc compares contents without their byte order mark. Only a file that another could equal in that
 * way is read again. */
static struct bytes contents_of(struct snapshot *snapshot, struct seen *seen,
                                const struct table *sizes)
{
    uint64_t rest = seen->stamp.size - MARK_SIZE;
    const struct digest *digest = &seen->digest;
    AUTO(buf) text = {0};
    if (table_get(sizes, (struct bytes){(const char *)&rest, sizeof rest}) &&
        starts_with_mark(seen->path) && snapshot_read(snapshot, seen, &text) &&
        text.size > MARK_SIZE) {
        struct digest *plain = NEW(snapshot->arena, struct digest);
        *plain = digest_of((struct bytes){text.data + MARK_SIZE, text.size - MARK_SIZE});
        digest = plain;
    }
    return (struct bytes){(const char *)digest->hash, HASH_SIZE};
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

struct file {
    struct seen *seen;
    struct bytes contents;
};

struct twins twins_find(const struct trace *trace)
{
    struct arena *arena = trace->snapshot->arena;
    AUTO(table) sizes = {0};
    AUTO(table) once = {0};
    AUTO(table) again = {0};
    AUTO(table) known = {0};
    VEC(struct file) files = {0};
    EACH (access, &trace->accesses)
        if (has_contents(trace, *access)) {
            struct seen *seen = (*access)->seen;
            table_put(&sizes,
                      (struct bytes){(const char *)&seen->stamp.size, sizeof seen->stamp.size},
                      seen);
            PUSH(arena, &files, (struct file){.seen = seen});
        }
    EACH (file, &files) {
        file->contents = contents_of(trace->snapshot, file->seen, &sizes);
        table_put(table_get(&once, file->contents) ? &again : &once, file->contents, file->seen);
    }

    struct twins twins = {0};
    EACH (file, &files) {
        const struct seen *first = table_get(&once, file->contents);
        struct stat status = {0};
        if (!table_get(&again, file->contents))
            continue;
        stat(file->seen->path, &status);
        const char *inode = arena_printf(arena, "%ju %ju", (uintmax_t)status.st_dev,
                                         (uintmax_t)status.st_ino),
                   *time = arena_printf(arena, "%s %jd", digest_hex(&first->digest).text,
                                        (intmax_t)(file->seen->stamp.modified / NS_PER_S));
        struct twin twin = {file->seen, first_with(arena, &known, inode, twins.count),
                            first_with(arena, &known, time, twins.count)};
        PUSH(arena, &twins, twin);
    }
    return twins;
}
