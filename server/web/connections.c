#include "server/web/connections.h"

#include "common/sync.h"

#include <string.h>
#include <sys/socket.h>

static struct http_connection take(struct http_connections *connections, size_t index)
{
    struct http_connection *item = &connections->items[index], taken = *item;
    memmove(item, item + 1, (--connections->count - index) * sizeof *item);
    return taken;
}

/* Its handle is NULL if the connection was closed to make room. */
static struct http_connection take_own(struct http_connections *connections,
                                       const struct MHD_Connection *handle)
{
    for (size_t i = 0; i < connections->count; i++)
        if (connections->items[i].handle == handle)
            return take(connections, i);
    return (struct http_connection){0};
}

/* The library closes a descriptor only after it has reported the connection's end. */
static void make_room(struct http_connections *connections)
{
    size_t lowest = 0;
    for (size_t i = 1; i < connections->count; i++)
        if (connections->items[i].rank < connections->items[lowest].rank)
            lowest = i;
    shutdown(take(connections, lowest).fd, SHUT_RDWR);
}

void http_connections_notify(void *context, struct MHD_Connection *handle, void **unused,
                             enum MHD_ConnectionNotificationCode event)
{
    (void)unused;
    struct http_connections *connections = context;
    HOLD(&connections->lock);
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        take_own(connections, handle);
        return;
    }
    if (connections->count == MAX_HTTP_CONNECTIONS)
        make_room(connections);
    int fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    connections->items[connections->count++] = (struct http_connection){handle, fd, RANK_STRANGER};
}

void http_connections_rank(struct http_connections *connections,
                           const struct MHD_Connection *handle, enum http_rank rank)
{
    HOLD(&connections->lock);
    struct http_connection own = take_own(connections, handle);
    own.rank = rank;
    if (own.handle)
        connections->items[connections->count++] = own;
}
