#include "proto/rpc/connection_limit.h"

#include "common/file.h"
#include "common/log.h"
#include "common/table.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    CHECK_MS = 200
};

/* The admitted connections, by their sockets' inodes. */
struct admitted {
    struct arena arena;
    struct table inodes;
};

static void admitted_release(struct admitted *admitted)
{
    table_release(&admitted->inodes);
    arena_release(&admitted->arena);
}

static void admit(struct admitted *admitted, ino_t inode)
{
    ino_t *kept = NEW(&admitted->arena, ino_t);
    *kept = inode;
    table_put(&admitted->inodes, BYTES_IN(*kept), kept);
}

static bool is_connection_to(int fd, int port)
{
    /* The port is at the same place in both families. */
    struct sockaddr_in6 address = {0};
    socklen_t size = sizeof address;
    return getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
           (address.sin6_family == AF_INET || address.sin6_family == AF_INET6) &&
           ntohs(address.sin6_port) == port &&
           getpeername(fd, (struct sockaddr *)&address, &size) == 0;
}

/* Works on a copy of the descriptor, because gRPC may close and reuse the number at any time. */
static void admit_or_close(struct connection_limit *limit, struct admitted *admitted, int number)
{
    AUTO_CLOSE int fd = fcntl(number, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (fd < 0 || !is_connection_to(fd, limit->port) || fstat(fd, &status) != 0)
        return;
    if (admitted->inodes.count < limit->most)
        admit(admitted, status.st_ino);
    else if (!table_get(&admitted->inodes, BYTES_IN(status.st_ino)) && shutdown(fd, SHUT_RDWR) == 0)
        limit->refused++;
}

static void check_sockets(struct connection_limit *limit, struct admitted *known)
{
    AUTO(arena) arena = {0};
    struct strings numbers;
    if (!dir_list(&arena, "/proc/self/fd", &numbers, NULL) || numbers.count < limit->most / 2)
        return;
    struct admitted present = {0};
    VEC(int) unknown = {0};
    EACH (number, &numbers) {
        int fd = (int)strtol(*number, NULL, 10);
        struct stat status;
        if (fstat(fd, &status) != 0 || !S_ISSOCK(status.st_mode))
            continue;
        if (table_get(&known->inodes, BYTES_IN(status.st_ino)))
            admit(&present, status.st_ino);
        else
            PUSH(&arena, &unknown, fd);
    }
    uint64_t before = limit->refused;
    EACH (fd, &unknown)
        admit_or_close(limit, &present, *fd);
    if (limit->refused != before)
        LOG_WARN("connections_refused", "cause",
                 arena_printf(&arena, "%zu are open (max_connections)", limit->most));
    admitted_release(known);
    *known = present;
}

static void run_checks(void *context)
{
    struct connection_limit *limit = context;
    AUTO(admitted) known = {0};
    do
        check_sockets(limit, &known);
    while (ticker_wait(&limit->ticker, CHECK_MS));
}

bool connection_limit_start(struct connection_limit *limit, int port, size_t most,
                            struct error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && most > files.rlim_cur / 2)
        most = files.rlim_cur / 2;
    limit->port = port;
    limit->most = most;
    return thread_group_start(&limit->ticker.threads, run_checks, limit, err);
}
