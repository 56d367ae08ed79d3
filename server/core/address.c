#include "server/core/address.h"

#include "common/text.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>

static bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
               IN_LOOPBACKNET;
    return address->sa_family == AF_INET6 &&
           IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

bool address_parse(struct address *address, struct arena *arena, const char *text,
                   struct error *err)
{
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : "";
    const char *host = colon ? arena_copy(arena, text, (size_t)(colon - text)) : "";
    bool bracketed = *host == '[' && text_ends(host, "]");
    if (!*host || (!bracketed && strchr(host, ':')) || !*port || port[strspn(port, "0123456789")] ||
        strtol(port, NULL, 10) > UINT16_MAX)
        return FAIL(err, ERR_INVALID, "'%s' is not HOST:PORT, such as 127.0.0.1:9092 or [::]:9092",
                    text);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found = NULL;
    int status = getaddrinfo(bracketed ? arena_copy(arena, host + 1, strlen(host) - 2) : host, port,
                             &hints, &found);
    if (status)
        return FAIL(err, ERR_INVALID, "cannot resolve '%s': %s", host, gai_strerror(status));
    *address = (struct address){text, host, .is_loopback = true, .first_size = found->ai_addrlen};
    memcpy(&address->first, found->ai_addr, found->ai_addrlen);
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        address->is_loopback &= is_loopback(each->ai_addr);
    freeaddrinfo(found);
    return true;
}

static bool bind_to(const struct address *address, int *fd, struct error *err)
{
    *fd = socket(address->first.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(*fd, (const struct sockaddr *)&address->first, address->first_size) == 0)
        return true;
    close_at(fd);
    return FAIL_ERRNO(err, "cannot listen on %s", address->text);
}

bool address_listen(const struct address *address, int *fd, int *port, struct error *err)
{
    /* The port is at the same place in both families. */
    struct sockaddr_in6 bound = {0};
    socklen_t size = sizeof bound;
    if (!bind_to(address, fd, err))
        return false;
    if (listen(*fd, SOMAXCONN) != 0 || getsockname(*fd, (struct sockaddr *)&bound, &size) != 0) {
        close_at(fd);
        return FAIL_ERRNO(err, "cannot listen on %s", address->text);
    }
    *port = ntohs(bound.sin6_port);
    return true;
}

bool address_check_free(const struct address *address, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    return bind_to(address, &fd, err);
}
