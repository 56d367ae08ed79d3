#include "client/observe/query.h"

#include "client/observe/stamp.h"
#include "common/linux.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

const char *query_ending(const char *spelling)
{
    return text_ends(spelling, "/") ? "/" : text_ends(spelling, "/.") ? "/." : "";
}

static struct query stat_query(uint64_t buffer, int flags)
{
    return (struct query){QUERY_STAT, .flags = flags, .buffer = buffer,
                          .size = sizeof(struct stat)};
}

static struct query decode(long number, const uint64_t *args)
{
    switch (number) {
#ifdef SYS_open
    case SYS_stat:
        return stat_query(args[0], 0);
    case SYS_lstat:
        return stat_query(args[0], AT_SYMLINK_NOFOLLOW);
    case SYS_open:
#endif
    case SYS_openat:
        return (struct query){QUERY_OPEN, .flags = (int)args[0]};
    case SYS_newfstatat:
        return stat_query(args[0], (int)args[1]);
    case SYS_statx:
        return (struct query){QUERY_STATX, .flags = (int)args[0], .detail = (unsigned)args[1],
                              .buffer = args[2], .size = sizeof(struct file_status)};
#ifdef SYS_open
    case SYS_access:
#endif
    case SYS_faccessat:
        return (struct query){QUERY_ACCESS, .detail = (unsigned)args[0]};
    case SYS_faccessat2:
        return (struct query){QUERY_ACCESS, .detail = (unsigned)args[0], .flags = (int)args[1]};
#ifdef SYS_open
    case SYS_readlink:
#endif
    case SYS_readlinkat:
        return (struct query){(int)args[1] > 0 ? QUERY_READLINK : QUERY_NONE,
                              .flags = AT_SYMLINK_NOFOLLOW, .buffer = args[0],
                              .size = (uint32_t)args[1] < PATH_MAX ? (uint32_t)args[1] : PATH_MAX};
    case SYS_execve:
        return (struct query){.kind = QUERY_EXECUTE};
    case SYS_execveat:
    case SYS_openat2:
        return (struct query){.kind = QUERY_OTHER};
    default:
        return (struct query){.kind = QUERY_NONE};
    }
}

struct query query_of(const struct trace *trace, long number, const uint64_t *args,
                      const char *path, const char *ending)
{
    struct query query = decode(number, args);
    const struct access *access = query.kind ? trace_find(trace, path) : NULL;
    /* A compile does not record the links that it reads, but they must be those of its pass. */
    bool for_link = query.kind != QUERY_OPEN && (query.flags & AT_SYMLINK_NOFOLLOW);
    query.seen = access ? access->seen : for_link ? snapshot_find(trace->snapshot, path) : NULL;
    /* After a doubt, the tool's paths may not mean what they mean here. */
    if (!query.seen || trace->doubt ||
        (access && (access->ambient || (access->how & ACCESS_CHANGE))))
        return (struct query){.kind = QUERY_NONE};
    query.ending = ending;
    query.starts = access && (access->how & ACCESS_EXECUTE);
    return query;
}

size_t query_answer_size(const struct query *query, long result)
{
    return result < 0 ? 0 : query->kind == QUERY_READLINK ? (size_t)result : query->size;
}

static bool follows_link(const struct query *query)
{
    return *query->ending ||
           !(query->flags & (query->kind == QUERY_OPEN ? O_NOFOLLOW : AT_SYMLINK_NOFOLLOW));
}

static bool failure_agrees(struct snapshot *snapshot, const struct query *query, long error)
{
    struct seen *seen = query->seen;
    bool wants_folder =
        *query->ending || (query->kind == QUERY_OPEN && (query->flags & O_DIRECTORY));
    if (error == ENOTDIR && wants_folder)
        return seen->type != FILE_FOLDER;
    if (error == ENOENT || error == ENOTDIR || (error == ELOOP && follows_link(query)))
        return seen->type == FILE_ABSENT && (follows_link(query) || !snapshot_link(snapshot, seen));
    if (error == EINVAL && query->kind == QUERY_READLINK)
        return seen->type != FILE_ABSENT && (*query->ending || !snapshot_link(snapshot, seen));
    if (error == EACCES && query->kind == QUERY_OPEN)
        return !seen_is_file(seen);
    if (error == EACCES && (query->kind == QUERY_STAT || query->kind == QUERY_STATX))
        return seen->type == FILE_ABSENT;
    return true;
}

static bool status_agrees(struct snapshot *snapshot, const struct query *query,
                          const struct file_status *status)
{
    struct seen *seen = query->seen, got = seen_of(status);
    if (!follows_link(query) && (S_ISLNK(status->mode) || snapshot_link(snapshot, seen)))
        return S_ISLNK(status->mode) && snapshot_link(snapshot, seen);
    if (got.type != seen->type)
        return false;
    /* Compilers tell by the inode that two folders on the search path are one. A folder's times
     * change with every unrelated file in it. */
    if (got.type == FILE_FOLDER)
        return stamp_same_file(&got.stamp, &seen->stamp);
    return query->kind != QUERY_OPEN || stamp_equal(&got.stamp, &seen->stamp);
}

static bool agrees(struct snapshot *snapshot, const struct query *query,
                   const struct answer *answer)
{
    if (answer->result < 0)
        return failure_agrees(snapshot, query, -answer->result);
    switch (query->kind) {
    case QUERY_OPEN:
    case QUERY_STATX:
        return status_agrees(snapshot, query, &answer->status);
    case QUERY_STAT: {
        struct file_status status = status_from_stat(&answer->stat);
        return status_agrees(snapshot, query, &status);
    }
    case QUERY_READLINK: {
        const char *link = snapshot_link(snapshot, query->seen);
        return link && bytes_equal((struct bytes){link, strnlen(link, query->size)},
                                   (struct bytes){answer->target, (size_t)answer->result});
    }
    case QUERY_EXECUTE:
        return query->starts && query->seen->type == FILE_PROGRAM;
    default:
        return query->seen->type != FILE_ABSENT ||
               (!follows_link(query) && snapshot_link(snapshot, query->seen));
    }
}

void query_confirm(struct snapshot *snapshot, const struct query *query,
                   const struct answer *answer)
{
    if (!agrees(snapshot, query, answer))
        snapshot_doubt(snapshot, query->seen);
}
