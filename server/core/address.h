/* An address to listen on. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <sys/socket.h>

struct address {
    const char *text; /* HOST:PORT */
    const char *host; /* As it was written, an IPv6 address in brackets. */
    bool is_loopback; /* Every address that the host resolves to. */
    struct sockaddr_storage first;
    socklen_t first_size;
};

MUST_CHECK bool address_parse(struct address *address, struct arena *arena, const char *text,
                              struct error *err);
/* Listens on the first address, and says on which port. */
MUST_CHECK bool address_listen(const struct address *address, int *fd, int *port,
                               struct error *err);
/* Fails as address_listen() would, since gRPC does not say why it cannot listen. */
MUST_CHECK bool address_check_free(const struct address *address, struct error *err);
