/* catch_post PORT_FILE BODY_FILE listens on loopback, refuses one HTTP request, and keeps the body
 * of the next. */
#include "common/file.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE_S = 120,
    PIECE = 4096
};

static bool take(int listener, const char *status, const char *path)
{
    AUTO(buf) request = {0};
    AUTO_CLOSE int fd = accept(listener, NULL, NULL);
    for (ssize_t got; (got = read(fd, buf_reserve(&request, PIECE), PIECE)) > 0;) {
        buf_commit(&request, (size_t)got);
        const char *body = strstr(request.data, "\r\n\r\n"),
                   *length = strstr(request.data, "Content-Length:");
        if (!body || !length || strlen(body + 4) < strtoul(strchr(length, ' '), NULL, 10))
            continue;
        AUTO_FREE char *reply = xprintf("HTTP/1.1 %s\r\nContent-Length: 0\r\n\r\n", status);
        return (!path || file_write(path, bytes_of(body + 4), 0600, NULL)) &&
               fd_write_all(fd, bytes_of(reply), NULL);
    }
    return false;
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    alarm(PATIENCE_S);
    if (argc != 3 || bind(listener, (struct sockaddr *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (struct sockaddr *)&address, &size))
        return 1;
    AUTO_FREE char *port = xprintf("%d", ntohs(address.sin_port));
    return !(file_write(argv[1], bytes_of(port), 0600, NULL) && take(listener, "503 Busy", NULL) &&
             take(listener, "200 OK", argv[2]));
}
