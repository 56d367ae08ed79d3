/* The HTTP side of the server: the dashboard and its JSON routes, /metrics and /healthz. Each
 * connection has a thread, so a slow answer holds up no other. */
#pragma once

#include "server/core/address.h"
#include "server/reapi/service.h"
#include "server/web/connections.h"
#include "server/web/sessions.h"

struct http {
    struct service *service;
    struct rpc_server *rpc;

    const struct address *address;
    struct MHD_Daemon *daemon;
    int listen_fd, port;
    struct http_connections connections;
    struct sessions sessions;
    atomic_uint busy; /* Methods that are running. */
    _Atomic int64_t last_refusal_logged_ms;
};

/* `tls` counts only with the setting http_tls. `address` must outlive the server. */
MUST_CHECK bool http_start(struct http *http, const struct address *address,
                           const struct rpc_tls *tls, struct error *err);
/* Changes the certificate, if HTTPS is served. The old one stays if this fails. */
MUST_CHECK bool http_set_tls(struct http *http, const struct rpc_tls *tls, struct error *err);
void http_release(struct http *http); /* Safe on a zeroed one. */
