/* The open HTTP connections. When there are too many, one is closed to make room for the new one,
 * so that callers who send nothing cannot keep out a health check. A zeroed list is empty. */
#pragma once

#include "common/mem.h"

#include <microhttpd.h>
#include <pthread.h>

enum {
    MAX_HTTP_CONNECTIONS = 128
};

/* The lowest is closed first, and among equals the one that has had its rank longest. */
enum http_rank {
    RANK_STRANGER,
    RANK_SIGNED_IN,
    RANK_BEING_ANSWERED,
};

struct http_connections {
    pthread_mutex_t lock;
    struct http_connection {
        const struct MHD_Connection *handle;
        int fd;
        enum http_rank rank;
    } items[MAX_HTTP_CONNECTIONS];
    size_t count;
};

/* For MHD_OPTION_NOTIFY_CONNECTION, with the list as its context. */
void http_connections_notify(void *context, struct MHD_Connection *handle, void **unused,
                             enum MHD_ConnectionNotificationCode event);
void http_connections_rank(struct http_connections *connections,
                           const struct MHD_Connection *handle, enum http_rank rank);
