#include "client/observe/proxy.h"

#include "client/observe/memory.h"
#include "client/observe/stamp.h"
#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* An open must not wait here, whatever the path has become. */
static long open_here(const struct query *query, const char *path, struct file_status *status)
{
    int fd = open(path, query->flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0);
    if (fd < 0 || status_read(fd, "", AT_EMPTY_PATH, status))
        return fd;
    close(fd);
    errno = EIO;
    return -1;
}

static long call_here(const struct query *query, const char *path, struct answer *answer)
{
    switch (query->kind) {
    case QUERY_OPEN:
        return open_here(query, path, &answer->status);
    case QUERY_STAT:
        return syscall(SYS_newfstatat, AT_FDCWD, path, &answer->stat, query->flags);
    case QUERY_STATX:
        return syscall(SYS_statx, AT_FDCWD, path, query->flags, query->detail, &answer->status);
    case QUERY_ACCESS:
        return query->flags ? syscall(SYS_faccessat2, AT_FDCWD, path, query->detail, query->flags)
                            : syscall(SYS_faccessat, AT_FDCWD, path, query->detail);
    case QUERY_READLINK:
        return readlink(path, answer->target, query->size);
    case QUERY_EXECUTE:
        if (!status_read(AT_FDCWD, path, 0, &answer->status))
            return -1;
        if (file_is_program(path))
            return 0;
        errno = EACCES;
        return -1;
    default:
        errno = ENOSYS;
        return -1;
    }
}

/* Any other failure may be the observer's own, such as a lack of descriptors. */
static bool is_about_path(const struct query *query, long result)
{
    return result == -ENOENT || result == -ENOTDIR ||
           (result == -EINVAL && query->kind == QUERY_READLINK);
}

static bool hand_descriptor(int listener, const struct seccomp_notif *held,
                            const struct query *query, const struct answer *answer)
{
    AUTO_CLOSE int fd = (int)answer->result;
    struct seccomp_notif_addfd handed = {.id = held->id,
                                         .flags = SECCOMP_ADDFD_FLAG_SEND,
                                         .srcfd = (uint32_t)fd,
                                         .newfd_flags = (uint32_t)query->flags & O_CLOEXEC};
    return fcntl(fd, F_SETFL, query->flags) == 0 &&
           ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &handed) >= 0;
}

static bool hand_buffer(int listener, const struct seccomp_notif *held, const struct query *query,
                        struct answer *answer)
{
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &held->id) == 0 &&
           memory_write((pid_t)held->pid, query->buffer, answer->target,
                        query_answer_size(query, answer->result));
}

enum proxy_outcome proxy_answer(struct watch *watch, int listener, const struct seccomp_notif *held,
                                bool steady, long *result)
{
    const struct query *query = &watch->query;
    if (query->kind == QUERY_NONE)
        return PROXY_CONTINUE;
    AUTO(arena) arena = {0};
    const char *path = *query->ending
                           ? arena_printf(&arena, "%s%s", query->seen->path, query->ending)
                           : query->seen->path;
    struct answer answer;
    long returned = call_here(query, path, &answer);
    *result = answer.result = returned < 0 ? -errno : returned;
    query_confirm(watch->trace->snapshot, query, &answer);

    if (*result < 0 ? is_about_path(query, *result) : query->kind == QUERY_ACCESS)
        return PROXY_RESULT;
    if (*result >= 0 && query->kind == QUERY_OPEN &&
        hand_descriptor(listener, held, query, &answer))
        return PROXY_SENT;
    if (*result >= 0 && query->size && steady && hand_buffer(listener, held, query, &answer))
        return PROXY_RESULT;
    routes_pin(&watch->routes, watch->trace, query);
    return PROXY_CONTINUE;
}
