#include "server/agent/connections.h"

#include "common/clock.h"
#include "common/log.h"
#include "proto/wire/frame.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    SPARE_THREADS = 8,
    MOST_AWAITING_HANDOVER = 256,
    SEND_BUFFER = 4 << 20, /* A reply that fits is sent without waiting for the reader. */
    SEND_TIMEOUT_S = 60,
    CLOSING_GRACE_MS = 2000,
};

static void accept_loop(void *context);

/* Makes the daemon stop, and keeps the caller waiting until it has. */
static void stop_for(struct connections *connections, int fd, bool handover)
{
    HOLD(&connections->lock);
    if (!handover)
        PUSH(&connections->arena, &connections->awaiting_stop, dup(fd));
    else if (connections->awaiting_handover.count < MOST_AWAITING_HANDOVER)
        PUSH(&connections->arena, &connections->awaiting_handover, dup(fd));
    eventfd_write(connections->wake_fd, 1);
}

static bool others_have_hung_up(struct connections *connections, int own)
{
    HOLD(&connections->lock);
    size_t cursor = 0;
    for (const int *fd; (fd = table_next(&connections->open, &cursor));)
        if (*fd != own && poll(&(struct pollfd){*fd, POLLRDHUP, 0}, 1, 0) > 0)
            return true;
    return false;
}

static void await_those_who_hung_up(struct connections *connections, int own)
{
    for (int64_t deadline = clock_steady_ms() + CLOSING_GRACE_MS;
         others_have_hung_up(connections, own) && clock_steady_ms() < deadline;)
        clock_sleep_ms(1);
}

static bool is_later(struct release one, struct release other)
{
    return one.frame != other.frame ? one.frame > other.frame
                                    : strverscmp(one.version, other.version) > 0;
}

/* The later of its own and its starter's: a client beside an old cubbyd would only start that
 * again. */
static struct release latest_release(void)
{
    const char *said = getenv(RELEASE_STARTER_VARIABLE);
    char *rest = NULL;
    unsigned long frame = said ? strtoul(said, &rest, 10) : 0;
    if (!rest || *rest != ' ' || frame > UINT8_MAX)
        return release_own();
    struct release starter = {(uint8_t)frame, rest + 1};
    return is_later(starter, release_own()) ? starter : release_own();
}

/* `request` is NULL if there is none, and `err` then says why. */
static bool is_from_later_release(const struct connections *connections,
                                  const Local__Request *request, const struct buf *body,
                                  const struct error *err)
{
    struct release caller = {0, ""};
    if (request && request->session)
        caller = (struct release){release_own().frame, request->session->version};
    else if (!request && err->code == ERR_UNSUPPORTED && body->size == 1)
        caller.frame = (uint8_t)body->data[0];
    return is_later(caller, connections->latest);
}

static bool serve_request(struct connections *connections, struct caller *caller, struct buf *body)
{
    AUTO(arena) arena = {0};
    AUTO_CLOSE int passed = -1;
    struct error err = {0};
    Local__Reply reply = LOCAL__REPLY__INIT;
    const Local__Request *request = NULL;
    if (frame_receive(caller->socket_fd, body, &passed, &err))
        request = message_unpack(&arena, &local__request__descriptor, buf_bytes(body), &err);
    if (request && request->session && request->session->after_others)
        await_those_who_hung_up(connections, caller->socket_fd);
    bool stops = request && request->call_case == LOCAL__REQUEST__CALL_STOP;
    if (stops)
        request_prepare_stop(caller, request);
    if (stops || is_from_later_release(connections, request, body, &err)) {
        stop_for(connections, caller->socket_fd, !stops);
        return false;
    }
    if (request) {
        request_handle(&(struct local_request){caller, &caller->agent->cache, request, passed,
                                               &arena, .reply = &reply});
    } else if (err.code == ERR_UNAVAILABLE) {
        return false;
    } else {
        reply.error_code = err.code;
        reply.error_message = field_of_text(err.message);
    }
    /* The caller may execute the file as soon as it has the reply. */
    close_at(&passed);
    return frame_send(caller->socket_fd, &reply.base, -1, NULL) && request;
}

static bool is_owner(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

/* Returns whether a request was understood. */
static bool serve(struct connections *connections, int fd)
{
    if (!is_owner(fd)) {
        LOG_WARN("caller_refused", "cause", "it is another user");
        return false;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = SEND_TIMEOUT_S},
               sizeof(struct timeval));
    AUTO(caller) caller = {.agent = connections->agent, .socket_fd = fd};
    AUTO(buf) body = {0};
    bool used = false;
    while (serve_request(connections, &caller, &body))
        used = true;
    return used;
}

static struct bytes key_of(const int *fd)
{
    return (struct bytes){(const char *)fd, sizeof *fd};
}

static bool add_acceptor(struct connections *connections, struct error *err)
{
    if (!thread_group_start(&connections->threads, accept_loop, connections, err))
        return false;
    connections->accepting++;
    return true;
}

static void enter(struct connections *connections, int *fd)
{
    HOLD(&connections->lock);
    struct error err = {0};
    table_put(&connections->open, key_of(fd), fd);
    if (connections->closing)
        shutdown(*fd, SHUT_RD);
    else if (!--connections->accepting && !add_acceptor(connections, &err))
        LOG_WARN("thread_not_started", "cause", err.message);
}

/* Returns whether the thread is to accept again. Callers that cannot be served, such as those of an
 * earlier version, do not keep the daemon from ending. */
static bool leave(struct connections *connections, int *fd, bool used)
{
    HOLD(&connections->lock);
    table_remove(&connections->open, key_of(fd));
    close_at(fd);
    if (used)
        connections->last_change_ms = clock_steady_ms();
    if (connections->accepting >= SPARE_THREADS && !connections->closing)
        return false;
    connections->accepting++;
    return true;
}

static void accept_loop(void *context)
{
    struct connections *connections = context;
    for (;;) {
        int fd = accept4(connections->listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 && errno == EINVAL)
            return;
        if (fd < 0) {
            clock_sleep_ms(10);
            continue;
        }
        enter(connections, &fd);
        bool used = serve(connections, fd);
        if (!leave(connections, &fd, used))
            return;
    }
}

bool connections_start(struct connections *connections, struct error *err)
{
    HOLD(&connections->lock);
    connections->latest = latest_release();
    connections->last_change_ms = clock_steady_ms();
    return add_acceptor(connections, err);
}

int64_t connections_idle_ms(struct connections *connections)
{
    HOLD(&connections->lock);
    return connections->open.count ? -1 : clock_steady_ms() - connections->last_change_ms;
}

static size_t hang_up(struct connections *connections, int how)
{
    HOLD(&connections->lock);
    connections->closing = true;
    size_t cursor = 0;
    for (const int *fd; (fd = table_next(&connections->open, &cursor));)
        shutdown(*fd, how);
    return connections->open.count;
}

void connections_close(struct connections *connections)
{
    shutdown(connections->listener, SHUT_RDWR);
    int64_t deadline = clock_steady_ms() + CLOSING_GRACE_MS;
    while (hang_up(connections, SHUT_RD) && clock_steady_ms() < deadline)
        clock_sleep_ms(1);
    hang_up(connections, SHUT_RDWR);
    thread_group_join(&connections->threads);
}

void connections_release(struct connections *connections)
{
    Local__Reply reply = LOCAL__REPLY__INIT;
    reply.status = connections->last_status;
    EACH (fd, &connections->awaiting_stop) {
        if (!frame_send(*fd, &reply.base, -1, NULL))
            LOG_INFO("stop_not_answered");
        close(*fd);
    }
    EACH (fd, &connections->awaiting_handover)
        close_at(fd);
    table_release(&connections->open);
    arena_release(&connections->arena);
}
