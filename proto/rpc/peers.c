#include "proto/rpc/peers.h"

#include "common/file.h"
#include "common/log.h"
#include "common/text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

enum {
    CHECK_MS = 200
};

/* An IPv4 address is in its IPv6 form. */
struct endpoint {
    uint8_t address[16];
    uint16_t port;
};

struct connection {
    struct endpoint peer;
    int fd; /* gRPC's own, which it may close and reuse at any time. -1 until it is listed. */
    uint64_t first_listing, last_listing;
    uint64_t received; /* When that was last asked. */
    bool vouched, closed;
};

struct connection_list {
    struct connection *items;
    size_t count, capacity;
};

static struct endpoint endpoint_of_v4(struct in_addr address, uint16_t port)
{
    struct endpoint endpoint = {.address = {[10] = 0xff, 0xff}, .port = port};
    memcpy(endpoint.address + 12, &address, sizeof address);
    return endpoint;
}

/* gRPC writes "ipv4:1.2.3.4:5", and "ipv6:[::1]:5" with or without "%5B" and "%5D". */
static struct endpoint endpoint_of_text(const char *peer)
{
    const char *first = strchr(peer, ':'), *last = strrchr(peer, ':');
    if (first == last)
        return (struct endpoint){0};
    const char *host = first + (text_starts(first, ":%5B") ? 4 : first[1] == '[' ? 2 : 1);
    char text[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(host, text_starts(peer, "ipv4") ? ":" : "%]");
    memcpy(text, host, length < sizeof text ? length : 0);
    struct endpoint endpoint = {.port = (uint16_t)strtoul(last + 1, NULL, 10)};
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) == 1)
        return endpoint_of_v4(v4, endpoint.port);
    return inet_pton(AF_INET6, text, endpoint.address) == 1 ? endpoint : (struct endpoint){0};
}

/* False unless it is a connection to that port. */
static bool read_peer(int fd, int port, struct endpoint *peer)
{
    union {
        struct sockaddr_in6 v6; /* The port is at the same place in both families. */
        struct sockaddr_in v4;
        struct sockaddr any;
    } address = {0};
    socklen_t size = sizeof address;
    if (getsockname(fd, &address.any, &size) != 0 ||
        (address.any.sa_family != AF_INET && address.any.sa_family != AF_INET6) ||
        ntohs(address.v6.sin6_port) != port || getpeername(fd, &address.any, &size) != 0)
        return false;
    *peer = endpoint_of_v4(address.v4.sin_addr, ntohs(address.v4.sin_port));
    if (address.any.sa_family == AF_INET6)
        memcpy(peer->address, &address.v6.sin6_addr, sizeof peer->address);
    return true;
}

static int duplicate(const struct peers *peers, const struct connection *connection)
{
    struct endpoint peer;
    int fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);
    if (fd >= 0 &&
        !(read_peer(fd, peers->port, &peer) && memcmp(&peer, &connection->peer, sizeof peer) == 0))
        close_at(&fd);
    return fd;
}

/* Needs the lock. */
static struct connection *find_or_add(struct peers *peers, struct endpoint peer)
{
    struct connection *connection = table_get(&peers->by_peer, BYTES_IN(peer));
    if (!connection) {
        connection = xmalloc(sizeof *connection);
        *connection = (struct connection){peer, -1, .first_listing = peers->listings};
        table_put(&peers->by_peer, BYTES_IN(connection->peer), connection);
    }
    connection->last_listing = peers->listings;
    return connection;
}

/* Needs `listing_lock`. Adds the connections that are open to `open`, and forgets the others. */
static void list_connections(struct peers *peers, struct arena *arena, struct connection_list *open)
{
    uint64_t listing = ++peers->listings;
    struct strings numbers;
    struct connection_list found = {0}, gone = {0};
    if (!dir_list(arena, "/proc/self/fd", &numbers, NULL))
        return;
    EACH (number, &numbers) {
        struct connection socket = {.fd = (int)strtol(*number, NULL, 10)};
        if (read_peer(socket.fd, peers->port, &socket.peer))
            PUSH(arena, &found, socket);
    }
    HOLD(&peers->lock);
    EACH (socket, &found) {
        struct connection *connection = find_or_add(peers, socket->peer);
        /* A second descriptor of a socket is a duplicate, and the lower one is not always gRPC's.
         */
        if (connection->fd < 0 || !read_peer(connection->fd, peers->port, &socket->peer) ||
            memcmp(&socket->peer, &connection->peer, sizeof socket->peer) != 0)
            connection->fd = socket->fd;
    }
    size_t cursor = 0;
    for (struct connection *known; (known = table_next(&peers->by_peer, &cursor));)
        if (known->last_listing < listing)
            PUSH(arena, &gone, *known);
        else if (!known->closed && known->fd >= 0)
            PUSH(arena, open, *known);
    EACH (connection, &gone)
        free(table_remove(&peers->by_peer, BYTES_IN(connection->peer)));
}

/* First those on which nobody has signed in, from the oldest on, so that a new one has its chance.
 * Then the newest. */
static int first_to_close(const void *left_place, const void *right_place)
{
    const struct connection *left = left_place, *right = right_place;
    int older =
        (left->first_listing > right->first_listing) - (left->first_listing < right->first_listing);
    return left->vouched != right->vouched ? left->vouched - right->vouched
           : left->vouched                 ? -older
                                           : older;
}

static bool is_crowded(struct peers *peers, struct arena *arena)
{
    struct strings numbers;
    if (dir_list(arena, "/proc/self/fd", &numbers, NULL) && numbers.count >= peers->most / 2)
        return true;
    HOLD(&peers->lock);
    return peers->by_peer.count >= peers->most;
}

static void close_excess(struct peers *peers)
{
    AUTO(arena) arena = {0};
    struct connection_list open = {0};
    if (!is_crowded(peers, &arena))
        return;
    HOLD(&peers->listing_lock);
    list_connections(peers, &arena, &open);
    if (open.count <= peers->most)
        return;
    qsort(open.items, open.count, sizeof *open.items, first_to_close);
    for (size_t i = 0; i < open.count - peers->most; i++) {
        AUTO_CLOSE int fd = duplicate(peers, &open.items[i]);
        if (fd < 0 || shutdown(fd, SHUT_RDWR) != 0)
            continue;
        peers->refused++;
        pthread_mutex_lock(&peers->lock);
        find_or_add(peers, open.items[i].peer)->closed = true;
        pthread_mutex_unlock(&peers->lock);
    }
    LOG_WARN("connections_refused", "cause",
             arena_printf(&arena, "%zu are open (max_connections)", peers->most));
}

static void run_checks(void *context)
{
    struct peers *peers = context;
    do
        close_excess(peers);
    while (ticker_wait(&peers->ticker, CHECK_MS));
}

bool peers_start(struct peers *peers, int port, size_t most, struct error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && most > files.rlim_cur / 2)
        most = files.rlim_cur / 2;
    peers->port = port;
    peers->most = most;
    return !most || thread_group_start(&peers->ticker.threads, run_checks, peers, err);
}

void peers_release(struct peers *peers)
{
    ticker_stop(&peers->ticker);
    size_t cursor = 0;
    for (struct connection *connection; (connection = table_next(&peers->by_peer, &cursor));)
        free(connection);
    table_release(&peers->by_peer);
}

void peers_vouch(struct peers *peers, const char *peer)
{
    struct endpoint endpoint = endpoint_of_text(peer);
    HOLD(&peers->lock);
    if (peers->most)
        find_or_add(peers, endpoint)->vouched = true;
}

static int known_socket(struct peers *peers, struct endpoint peer)
{
    HOLD(&peers->lock);
    const struct connection *connection = table_get(&peers->by_peer, BYTES_IN(peer));
    return connection ? duplicate(peers, connection) : -1;
}

static int socket_of(struct peers *peers, struct endpoint endpoint)
{
    AUTO(arena) arena = {0};
    uint64_t listings = peers->listings;
    int fd = known_socket(peers, endpoint);
    if (fd >= 0)
        return fd;
    /* One listing serves all that have waited for it. */
    HOLD(&peers->listing_lock);
    if (peers->listings == listings)
        list_connections(peers, &arena, &(struct connection_list){0});
    return known_socket(peers, endpoint);
}

uint64_t peers_received(struct peers *peers, const char *peer)
{
    AUTO_CLOSE int fd = socket_of(peers, endpoint_of_text(peer));
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_bytes_received : 0;
}

uint64_t peers_newly_received(struct peers *peers, const char *peer)
{
    struct endpoint endpoint = endpoint_of_text(peer);
    uint64_t received = peers_received(peers, peer);
    HOLD(&peers->lock);
    struct connection *connection = table_get(&peers->by_peer, BYTES_IN(endpoint));
    if (!connection || connection->vouched || received < connection->received)
        return 0;
    uint64_t before = connection->received;
    connection->received = received;
    return received - before;
}
