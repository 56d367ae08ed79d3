#include "crowd.h"

#include "common/arena.h"
#include "common/clock.h"
#include "common/file.h"
#include "proto/wire/methods.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    WINDOW = 4 << 20, /* As gRPC's own. */
    READ_SIZE = 256 << 10,
    PATIENCE_MS = 30 * 1000,
};

struct client {
    struct crowd *crowd;
    int fd;
    nghttp2_session *session;
    const char *host; /* The ledger has a line for each machine that fetches a result. */
    size_t next;
    const struct crowd_call *call; /* NULL between calls. */
    uint64_t received;
    bool succeeded, failed;
};

struct clients {
    struct arena arena;
    VEC(struct client *) all;
    struct buf out;
    char *in;
};

static void clients_release(struct clients *clients)
{
    EACH (client, &clients->all) {
        nghttp2_session_del((*client)->session);
        close_at(&(*client)->fd);
    }
    buf_release(&clients->out);
    arena_release(&clients->arena);
}

/* NOLINTBEGIN(misc-unused-parameters, readability-function-size): nghttp2's signatures. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"

static ssize_t give_request(nghttp2_session *session, int32_t stream, uint8_t *out, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    struct bytes request = ((struct client *)context)->call->request;
    if (request.size > room)
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    memcpy(out, request.data, request.size);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)request.size;
}

static int take_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                       size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                       void *context)
{
    if (strcmp((const char *)name, "grpc-status") == 0)
        ((struct client *)context)->succeeded = strcmp((const char *)value, "0") == 0;
    return 0;
}

static int take_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data,
                     size_t size, void *context)
{
    ((struct client *)context)->received += size;
    return 0;
}

static int end_call(nghttp2_session *session, int32_t stream, uint32_t code, void *context)
{
    struct client *client = context;
    client->failed = !client->succeeded || client->received < client->call->least_reply;
    client->crowd->done++;
    client->crowd->worth += client->call->worth;
    client->call = NULL;
    return 0;
}

#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters, readability-function-size) */

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static void start_call(struct client *client)
{
    const struct crowd *crowd = client->crowd;
    nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", "http"),
        header(":path", crowd->method),
        header(":authority", "localhost"),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        header(HOST_HEADER, client->host),
    };
    client->call = &crowd->calls[client->next++ % crowd->call_count];
    client->received = 0;
    client->succeeded = false;
    nghttp2_submit_request(client->session, NULL, headers, COUNT(headers),
                           &(nghttp2_data_provider){.read_callback = give_request}, NULL);
}

static bool flush(struct client *client, struct buf *out, struct error *err)
{
    const uint8_t *data = NULL;
    ssize_t size = 0;
    buf_clear(out);
    while ((size = nghttp2_session_mem_send(client->session, &data)) > 0)
        buf_add(out, data, (size_t)size);
    return size ? FAIL(err, ERR_IO, "cannot send: %s", nghttp2_strerror((int)size))
                : fd_write_all(client->fd, buf_bytes(out), err);
}

static bool connect_client(struct client *client, int poller, struct error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(client->crowd->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct epoll_event event = {EPOLLIN, {.ptr = client}};
    client->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (client->fd < 0 || connect(client->fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, client->fd, &event) != 0)
        return FAIL_ERRNO(err, "cannot connect");
    nghttp2_session_callbacks *callbacks = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0)
        return FAIL(err, ERR_LIMIT, "out of memory");
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, end_call);
    nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW},
                                         {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, WINDOW}};
    bool started = nghttp2_session_client_new(&client->session, callbacks, client) == 0 &&
                   nghttp2_submit_settings(client->session, 0, settings, COUNT(settings)) == 0 &&
                   nghttp2_session_set_local_window_size(client->session, 0, 0, WINDOW) == 0;
    nghttp2_session_callbacks_del(callbacks);
    return started || FAIL(err, ERR_IO, "cannot start an HTTP/2 session");
}

static bool hear(struct client *client, char *in, struct error *err)
{
    ssize_t size = read(client->fd, in, READ_SIZE);
    if (size <= 0 || nghttp2_session_mem_recv(client->session, (uint8_t *)in, (size_t)size) < 0)
        return FAIL(err, ERR_UNAVAILABLE, "the server broke a connection");
    return !client->failed || FAIL(err, ERR_FAILED, "a call failed, or its reply was too short");
}

static bool gather(struct clients *clients, struct crowd *crowd, int poller, struct error *err)
{
    clients->in = arena_alloc(&clients->arena, READ_SIZE);
    for (size_t i = 0; i < crowd->clients; i++) {
        struct client *client = NEW(&clients->arena, struct client);
        *client =
            (struct client){.crowd = crowd,
                            .host = arena_printf(&clients->arena, "runner-%d-%zu", getpid(), i),
                            .next = i * (crowd->call_count / crowd->clients + 1)};
        PUSH(&clients->arena, &clients->all, client);
        if (!connect_client(client, poller, err))
            return false;
    }
    return true;
}

bool crowd_run(struct crowd *crowd, int64_t duration_ms, struct error *err)
{
    AUTO_CLOSE int poller = epoll_create1(EPOLL_CLOEXEC);
    AUTO(clients) clients = {0};
    if (!gather(&clients, crowd, poller, err))
        return false;
    int64_t started = clock_steady_ms();
    EACH (client, &clients.all) {
        start_call(*client);
        if (!flush(*client, &clients.out, err))
            return false;
    }
    for (uint64_t calls = crowd->clients; crowd->done < calls;) {
        struct epoll_event events[64];
        int count = epoll_wait(poller, events, COUNT(events), PATIENCE_MS);
        if (count <= 0)
            return FAIL(err, ERR_UNAVAILABLE, "the server does not answer");
        crowd->elapsed_ms = clock_steady_ms() - started;
        for (int i = 0; i < count; i++) {
            struct client *client = events[i].data.ptr;
            if (!hear(client, clients.in, err))
                return false;
            if (!client->call && crowd->elapsed_ms < duration_ms) {
                start_call(client);
                calls++;
            }
            if (!flush(client, &clients.out, err))
                return false;
        }
    }
    return true;
}
