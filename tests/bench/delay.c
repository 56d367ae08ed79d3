/* delay PORT MILLISECONDS [KBIT_PER_S] relays TCP to a port on loopback, and holds every piece that
 * long in each direction. It prints its own port. With a rate, all connections share one link, on
 * which a piece waits for those that came before it, in a buffer that holds half a second. */
#include "common/clock.h"
#include "common/file.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 << 10,
    MOST_HELD = 256,
    BUFFER_MS = 500,
    PIECE_MS = 10, /* On a slow link, a piece is no more than it carries in this time. */
};

struct piece {
    int64_t due_ns;
    size_t size;
    char data[PIECE_SIZE];
};

/* One direction. Processes share it. */
struct link {
    int64_t delay_ns, kbit_per_s;
    _Atomic int64_t busy_until_ns;
};

/* Returns when a piece that enters the link now comes out of it. */
static int64_t enter(struct link *link, size_t size)
{
    int64_t now = clock_wall_ns(), before = link->busy_until_ns, after = now;
    if (link->kbit_per_s) {
        do
            after =
                (before > now ? before : now) + (int64_t)size * 8 * NS_PER_MS / link->kbit_per_s;
        while (!atomic_compare_exchange_weak(&link->busy_until_ns, &before, after));
    }
    return after + link->delay_ns;
}

static size_t piece_size(const struct link *link)
{
    size_t size = (size_t)link->kbit_per_s * PIECE_MS / 8 + 1;
    return link->kbit_per_s && size < PIECE_SIZE ? size : PIECE_SIZE;
}

static void carry(int from, int to, struct link *link)
{
    struct piece *held = xcalloc(MOST_HELD, sizeof *held);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (size_t first = 0, end = 0;;) {
        struct piece *oldest = &held[first % MOST_HELD], *next = &held[end % MOST_HELD];
        int64_t now = clock_wall_ns(), left = oldest->due_ns - now;
        bool has_room = first == end || (end - first < MOST_HELD &&
                                         link->busy_until_ns - now < BUFFER_MS * NS_PER_MS);
        struct pollfd source = {has_room ? from : -1, POLLIN, 0};
        struct timespec pause = {left / NS_PER_S, left % NS_PER_S};
        if (first < end && left <= 0) {
            if (!fd_write_all(to, (struct bytes){oldest->data, oldest->size}, NULL))
                break;
            first++;
        } else if (ppoll(&source, 1, first < end ? &pause : NULL, NULL) > 0) {
            ssize_t got = read(from, next->data, piece_size(link));
            if (got <= 0 && first == end)
                break;
            if (got <= 0) {
                nanosleep(&pause, NULL); /* What is held comes before the end. */
                continue;
            }
            next->size = (size_t)got;
            next->due_ns = enter(link, next->size);
            end++;
        }
    }
    shutdown(to, SHUT_RDWR);
    _exit(0);
}

int main(int argc, char **argv)
{
    struct sockaddr_in own = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}, far = own;
    socklen_t size = sizeof own;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct link *links =
        mmap(NULL, 2 * sizeof *links, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (argc < 3 || argc > 4 || links == MAP_FAILED ||
        bind(listener, (struct sockaddr *)&own, size) || listen(listener, 64) ||
        getsockname(listener, (struct sockaddr *)&own, &size))
        return 1;
    far.sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10));
    for (int i = 0; i < 2; i++) {
        links[i].delay_ns = strtol(argv[2], NULL, 10) * NS_PER_MS;
        links[i].kbit_per_s = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    }
    printf("%d\n", ntohs(own.sin_port));
    fflush(stdout);
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        AUTO_CLOSE int client = accept(listener, NULL, NULL);
        AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (struct sockaddr *)&far, sizeof far) != 0)
            continue;
        if (!fork())
            carry(client, server, &links[0]);
        if (!fork())
            carry(server, client, &links[1]);
    }
}
