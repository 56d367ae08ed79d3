#include "server/web/http.h"

#include "common/text.h"
#include "server/web/api.h"
#include "server/web/prometheus.h"
#include "server/web/site.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    /* Those that were closed to make room count until their threads have ended. */
    MAX_THREADS = 2 * MAX_HTTP_CONNECTIONS,
    IDLE_SECONDS = 30,
    /* Up to here a body that is too large is read and dropped, so that its sender hears why. */
    MAX_DROPPED = 1 << 20,
};

#define PLAIN_TEXT "text/plain; version=0.0.4; charset=utf-8"
#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void show_metrics(struct http_request *request)
{
    AUTO(buf) body = {0};
    prometheus_render(&body, request->http->service, request->http->rpc);
    http_reply(request, MHD_HTTP_OK, PLAIN_TEXT, buf_bytes(&body));
}

static void show_health(struct http_request *request)
{
    struct error why = {0};
    bool healthy = service_is_healthy(request->http->service, &why);
    http_reply(request, healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT,
               bytes_of(arena_printf(&request->arena, "%s\n", healthy ? "ok" : why.message)));
}

static void show_file(struct http_request *request)
{
    const char *name =
        text_equal(request->path, "/") ? "index.html" : text_after(request->path, "/");
    for (const struct site_file *file = site_files; file->name; file++)
        if (text_equal(name, file->name)) {
            http_reply(request, MHD_HTTP_OK, file->type, file->contents);
            return;
        }
    http_reply(request, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
               bytes_of("not found; there are /, /metrics and /healthz\n"));
}

static void route(struct http_request *request)
{
    if (text_starts(request->path, API_PREFIX))
        api_answer(request);
    else if (!text_matches(request->method, LIST(MHD_HTTP_METHOD_GET, MHD_HTTP_METHOD_HEAD)))
        http_reply(request, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
                   bytes_of("only GET and HEAD are allowed\n"));
    else if (text_equal(request->path, "/metrics"))
        show_metrics(request);
    else if (text_equal(request->path, "/healthz"))
        show_health(request);
    else
        show_file(request);
}

/* Called once for the headers, once for each piece of the body, and once more to answer. */
static enum MHD_Result answer(void *http, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    (void)version;
    struct http_request *request = *state;
    if (!request) {
        request = *state = xmalloc(sizeof *request);
        *request = (struct http_request){
            .http = http, .connection = connection, .method = method, .path = path};
        const char *length = http_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
        if (!length || strtoull(length, NULL, 10) <= MAX_DROPPED)
            return MHD_YES;
        request->body_size = MAX_DROPPED;
    } else if (*upload_size) {
        request->body_size += *upload_size;
        if (request->body_size <= MAX_BODY)
            buf_add(&request->body, upload, *upload_size);
        *upload_size = 0;
        return request->body_size <= MAX_DROPPED ? MHD_YES : MHD_NO;
    }
    struct http_connections *connections = &request->http->connections;
    http_connections_rank(connections, connection, RANK_BEING_ANSWERED);
    route(request);
    http_connections_rank(connections, connection,
                          request->caller.name ? RANK_SIGNED_IN : RANK_STRANGER);
    return request->response ? MHD_queue_response(connection, request->status, request->response)
                             : MHD_NO;
}

static void finish(void *context, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why)
{
    (void)context;
    (void)connection;
    (void)why;
    if (*state)
        http_request_release(*state);
    free_at(state);
}

/* Each daemon gets a descriptor of its own, which it closes. That lets a new one take over. */
static struct MHD_Daemon *start_daemon(struct http *http, const struct rpc_tls *tls,
                                       struct error *err)
{
    struct MHD_OptionItem plain[] = {{.option = MHD_OPTION_END}};
    struct MHD_OptionItem secure[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, (char *)tls->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (char *)tls->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_VERSIONS},
        {.option = MHD_OPTION_END},
    };
    bool https = http->service->settings->http_tls;
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC;
    int fd = fcntl(http->listen_fd, F_DUPFD_CLOEXEC, 0);
    struct MHD_Daemon *daemon =
        fd < 0 ? NULL
               : MHD_start_daemon(flags | (https ? MHD_USE_TLS : 0), 0, NULL, NULL, answer, http,
                                  MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                                  (unsigned)MAX_THREADS, MHD_OPTION_NOTIFY_CONNECTION,
                                  http_connections_notify, &http->connections,
                                  MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                                  MHD_OPTION_NOTIFY_COMPLETED, finish, NULL, MHD_OPTION_ARRAY,
                                  https ? secure : plain, MHD_OPTION_END);
    if (!daemon)
        error_set(err, ERR_IO, "cannot serve %s on %s",
                  https ? "HTTPS with this --tls-cert and --tls-key" : "HTTP", http->address->text);
    return daemon;
}

bool http_start(struct http *http, const struct address *address, const struct rpc_tls *tls,
                struct error *err)
{
    if (http->service->settings->http_tls && !MHD_is_feature_supported(MHD_FEATURE_TLS))
        return FAIL(err, ERR_UNSUPPORTED, "--http-tls needs a libmicrohttpd that has TLS");
    http->address = address;
    return address_listen(address, &http->listen_fd, &http->port, err) &&
           (http->daemon = start_daemon(http, tls, err));
}

bool http_set_tls(struct http *http, const struct rpc_tls *tls, struct error *err)
{
    if (!http->daemon || !http->service->settings->http_tls)
        return true;
    struct MHD_Daemon *fresh = start_daemon(http, tls, err);
    if (!fresh)
        return false;
    MHD_stop_daemon(http->daemon);
    http->daemon = fresh;
    return true;
}

void http_release(struct http *http)
{
    if (http->daemon)
        MHD_stop_daemon(http->daemon);
    if (http->address)
        close_at(&http->listen_fd);
    http->daemon = NULL;
}
