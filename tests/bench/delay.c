/* delay PORT MILLISECONDS relays TCP to a port on loopback, and holds every piece that long in each
 * direction. It prints its own port. */
#include "common/clock.h"
#include "common/file.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PIECE_SIZE = 64 << 10,
    MOST_HELD = 256
};

struct piece {
    int64_t due_ns;
    size_t size;
    char data[PIECE_SIZE];
};

static void carry(int from, int to, int64_t delay_ns)
{
    struct piece *held = xcalloc(MOST_HELD, sizeof *held);
    setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    for (size_t first = 0, end = 0;;) {
        struct piece *oldest = &held[first % MOST_HELD], *next = &held[end % MOST_HELD];
        int64_t left = oldest->due_ns - clock_wall_ns();
        struct pollfd source = {end - first < MOST_HELD ? from : -1, POLLIN, 0};
        if (first < end && left <= 0) {
            if (!fd_write_all(to, (struct bytes){oldest->data, oldest->size}, NULL))
                break;
            first++;
        } else if (ppoll(&source, 1, first < end ? &(struct timespec){0, left} : NULL, NULL) > 0) {
            ssize_t got = read(from, next->data, sizeof next->data);
            if (got <= 0)
                break;
            next->size = (size_t)got;
            next->due_ns = clock_wall_ns() + delay_ns;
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
    if (argc != 3 || bind(listener, (struct sockaddr *)&own, size) || listen(listener, 64) ||
        getsockname(listener, (struct sockaddr *)&own, &size))
        return 1;
    far.sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10));
    int64_t delay_ns = strtol(argv[2], NULL, 10) * NS_PER_MS;
    printf("%d\n", ntohs(own.sin_port));
    fflush(stdout);
    signal(SIGCHLD, SIG_IGN);
    for (;;) {
        AUTO_CLOSE int client = accept(listener, NULL, NULL);
        AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(server, (struct sockaddr *)&far, sizeof far) != 0)
            continue;
        if (!fork())
            carry(client, server, delay_ns);
        if (!fork())
            carry(server, client, delay_ns);
    }
}
