#include "proto/rpc/doorman.h"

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
    ROUND_MS = 200
};

/* The admitted connections, by their sockets' inodes. */
struct guests {
    struct arena arena;
    struct table inodes;
};

static void guests_release(struct guests *guests)
{
    table_release(&guests->inodes);
    arena_release(&guests->arena);
}

static struct bytes key_of(const ino_t *inode)
{
    return (struct bytes){(const char *)inode, sizeof *inode};
}

static void admit(struct guests *guests, ino_t inode)
{
    ino_t *kept = NEW(&guests->arena, ino_t);
    *kept = inode;
    table_put(&guests->inodes, key_of(kept), kept);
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
static void receive(struct doorman *doorman, struct guests *guests, int number)
{
    AUTO_CLOSE int fd = fcntl(number, F_DUPFD_CLOEXEC, 0);
    struct stat status;
    if (fd < 0 || !is_connection_to(fd, doorman->port) || fstat(fd, &status) != 0)
        return;
    if (guests->inodes.count < doorman->max_connections)
        admit(guests, status.st_ino);
    else if (!table_get(&guests->inodes, key_of(&status.st_ino)) && shutdown(fd, SHUT_RDWR) == 0)
        doorman->refused++;
}

static void make_round(struct doorman *doorman, struct guests *known)
{
    AUTO(arena) arena = {0};
    struct strings numbers;
    if (!dir_list(&arena, "/proc/self/fd", &numbers, NULL) ||
        numbers.count < doorman->max_connections / 2)
        return;
    struct guests present = {0};
    VEC(int) newcomers = {0};
    EACH (number, &numbers) {
        int fd = (int)strtol(*number, NULL, 10);
        struct stat status;
        if (fstat(fd, &status) != 0 || !S_ISSOCK(status.st_mode))
            continue;
        if (table_get(&known->inodes, key_of(&status.st_ino)))
            admit(&present, status.st_ino);
        else
            PUSH(&arena, &newcomers, fd);
    }
    uint64_t before = doorman->refused;
    EACH (fd, &newcomers)
        receive(doorman, &present, *fd);
    if (doorman->refused != before)
        LOG_WARN("connections_refused", "cause",
                 arena_printf(&arena, "%zu are open (max_connections)", doorman->max_connections));
    guests_release(known);
    *known = present;
}

static void keep_watch(void *context)
{
    struct doorman *doorman = context;
    AUTO(guests) known = {0};
    do
        make_round(doorman, &known);
    while (ticker_wait(&doorman->ticker, ROUND_MS));
}

bool doorman_start(struct doorman *doorman, int port, size_t max_connections, struct error *err)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && max_connections > limit.rlim_cur / 2)
        max_connections = limit.rlim_cur / 2;
    doorman->port = port;
    doorman->max_connections = max_connections;
    return thread_group_start(&doorman->ticker.threads, keep_watch, doorman, err);
}

void doorman_stop(struct doorman *doorman)
{
    ticker_stop(&doorman->ticker);
}
