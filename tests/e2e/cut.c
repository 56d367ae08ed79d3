/* cut PORT BYTES: prints a loopback port, and relays its connections to PORT on loopback. The first
 * one to carry BYTES is cut there, with a line "cut". Later ones are left alone. */
#include "common/file.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* Reading the one byte in `permit` is the right to cut. */
static void relay(int client, const struct sockaddr_in *address, long left, int permit)
{
    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (const struct sockaddr *)address, sizeof *address) != 0)
        return;
    struct pollfd ends[] = {{client, POLLIN, 0}, {server, POLLIN, 0}};
    while (poll(ends, 2, -1) > 0) {
        char data[16384];
        int from = ends[0].revents ? 0 : 1;
        ssize_t got = read(ends[from].fd, data, sizeof data);
        if (got <= 0)
            return;
        if ((left -= got) < 0 && read(permit, &(char){0}, 1) == 1) {
            puts("cut");
            return;
        }
        if (!fd_write_all(ends[!from].fd, (struct bytes){data, (size_t)got}, NULL))
            return;
    }
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), permit[2];
    if (argc != 3 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, 16) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0 || pipe(permit) != 0 ||
        write(permit[1], "", 1) != 1)
        return 1;
    close(permit[1]);
    setlinebuf(stdout);
    printf("%d\n", ntohs(address.sin_port));
    address.sin_port = htons((uint16_t)strtol(argv[1], NULL, 10));
    signal(SIGCHLD, SIG_IGN);
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client))
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            relay(client, &address, strtol(argv[2], NULL, 10), permit[0]);
            _exit(0);
        }
    return 1;
}
