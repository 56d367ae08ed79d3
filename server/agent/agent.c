/* The daemon's life: it takes a folder, serves its socket, and leaves. */
#include "server/agent/agent.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/process.h"
#include "proto/wire/frame.h"
#include "server/agent/adopter.h"
#include "server/agent/connections.h"
#include "server/core/lock.h"
#include "server/core/signals.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_NAME "cubbyd.log"

enum {
    PREDECESSOR_WAIT_MS = 5000,
    CHECK_MS = 1000,
    HANDOVER_MS = 2000, /* For uploads, while a compile waits. The next daemon has the rest. */
    MAX_LOG_SIZE = 1 << 20,
    REUSED_MEMORY = 6 << 20,
};

struct daemon {
    struct arena arena;
    const char *dir;
    const char *program; /* NULL if it cannot be found. */
    int dir_fd, signal_fd;
    struct stat socket_file, program_file;
    struct agent agent;
    struct connections connections;
};

static bool is_served(const char *dir)
{
    struct sockaddr_un address;
    AUTO_CLOSE int through = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return frame_address(dir, &address, &through, NULL) &&
           connect(fd, (const struct sockaddr *)&address, sizeof address) == 0;
}

static bool take_folder(struct daemon *daemon, bool *served, struct error *err)
{
    if (!lock_open(daemon->dir, &daemon->dir_fd, err))
        return false;
    int64_t deadline = clock_steady_ms() + PREDECESSOR_WAIT_MS;
    while (!lock_try(daemon->dir, daemon->dir_fd, err)) {
        if ((*served = is_served(daemon->dir)))
            return true;
        if (err->code != ERR_UNAVAILABLE)
            return false;
        if (clock_steady_ms() > deadline) {
            /* So that not every call of the build waits for the same predecessor. */
            mknodat(daemon->dir_fd, FRAME_FROZEN_NAME, S_IFREG | 0600, 0);
            return false;
        }
        clock_sleep_ms(10);
    }
    unlinkat(daemon->dir_fd, FRAME_FROZEN_NAME, 0);
    return true;
}

static bool listen_in_folder(struct daemon *daemon, struct error *err)
{
    struct sockaddr_un address;
    AUTO_CLOSE int through = -1;
    if (!frame_address(daemon->dir, &address, &through, err))
        return false;
    if (unlinkat(daemon->dir_fd, FRAME_SOCKET_NAME, 0) == 0)
        counters_add_one(&daemon->agent.counters, "fault.daemon_killed", 1);
    int fd = daemon->connections.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    daemon->connections.wake_fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0 || daemon->connections.wake_fd < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        fchmodat(daemon->dir_fd, FRAME_SOCKET_NAME, 0600, 0) != 0 || listen(fd, SOMAXCONN) != 0 ||
        fstatat(daemon->dir_fd, FRAME_SOCKET_NAME, &daemon->socket_file, 0) != 0)
        return FAIL_ERRNO(err, "cannot listen on %s/" FRAME_SOCKET_NAME, daemon->dir);
    return true;
}

static bool open_log(struct daemon *daemon, struct error *err)
{
    AUTO_CLOSE int fd =
        openat(daemon->dir_fd, LOG_NAME, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return (fd >= 0 && dup2(fd, STDERR_FILENO) >= 0) ||
           FAIL_ERRNO(err, "cannot open %s/" LOG_NAME, daemon->dir);
}

static void rotate_log(struct daemon *daemon)
{
    struct stat status;
    struct error err = {0};
    if (fstat(STDERR_FILENO, &status) == 0 && status.st_size > MAX_LOG_SIZE &&
        (renameat(daemon->dir_fd, LOG_NAME, daemon->dir_fd, LOG_NAME ".old") != 0 ||
         !open_log(daemon, &err)))
        (void)!ftruncate(STDERR_FILENO, 0);
}

static bool is_still(const char *path, const struct stat *file)
{
    struct stat now;
    return stat(path, &now) == 0 && now.st_ino == file->st_ino && now.st_dev == file->st_dev;
}

/* Returns the reason to leave. */
static const char *watch(struct daemon *daemon)
{
    const char *socket_path = arena_printf(&daemon->arena, "%s/" FRAME_SOCKET_NAME, daemon->dir);
    struct pollfd events[] = {{daemon->connections.wake_fd, POLLIN, 0},
                              {daemon->signal_fd, POLLIN, 0}};
    for (;;) {
        rotate_log(daemon);
        counters_add_damage(&daemon->agent.counters);
        unlinkat(daemon->dir_fd, FRAME_FROZEN_NAME, 0);
        uint64_t idle_ms = daemon->agent.idle_ms;
        if (poll(events, COUNT(events), idle_ms < CHECK_MS ? (int)idle_ms : CHECK_MS) > 0)
            return events[0].revents ? "asked to" : "signal";
        if (!is_still(socket_path, &daemon->socket_file))
            return "socket deleted";
        int64_t unused_ms = connections_idle_ms(&daemon->connections);
        if (unused_ms < 0 || upload_queue_is_busy(&daemon->agent.uploads))
            continue;
        if ((uint64_t)unused_ms >= daemon->agent.idle_ms) {
            /* One daemon that stays is better than a zombie after each pause in the work. */
            if (!daemon->agent.idle_is_default || !adopter_never_reaps())
                return "idle";
            remote_pool_close_unused(&daemon->agent.remotes);
        }
        if (adopter_waits())
            return "a subreaper waits";
        if (daemon->program && !is_still(daemon->program, &daemon->program_file))
            return "program replaced";
    }
}

static void note_what_is_left(struct daemon *daemon)
{
    struct arena *arena = &daemon->connections.arena;
    Local__Status *status = message_new(arena, &local__status__descriptor);
    agent_report_uploads(&daemon->agent, NULL, status);
    counters_report(&daemon->agent.counters, arena, status);
    daemon->connections.last_status = status;
    if (status->uploads_pending)
        LOG_WARN("uploads_left", "count", arena_printf(arena, "%" PRIu64, status->uploads_pending));
}

static bool serve(struct daemon *daemon, struct error *err)
{
    if (!agent_open(&daemon->agent, daemon->dir, err) || !listen_in_folder(daemon, err) ||
        !connections_start(&daemon->connections, err))
        return false;
    bool ready = open_log(daemon, err);
    if (ready) {
        LOG_INFO("started", "version", release_own().version);
        LOG_INFO("stopping", "cause", watch(daemon));
    }
    /* A caller who asks it to stop has set a deadline. Any other wants to replace it. */
    bool asked = poll(&(struct pollfd){daemon->connections.wake_fd, POLLIN, 0}, 1, 0) > 0;
    int64_t patience_ms = asked ? HANDOVER_MS : DEFAULT_STOP_MS;
    /* Compiles are served meanwhile: no other daemon could start before this one has ended. */
    remote_pool_reset(&daemon->agent.remotes);
    upload_queue_flush(&daemon->agent.uploads, patience_ms);
    unlinkat(daemon->dir_fd, FRAME_SOCKET_NAME, 0);
    daemon->agent.stopping = true;
    connections_close(&daemon->connections);
    upload_queue_flush(&daemon->agent.uploads, patience_ms);
    upload_queue_cancel(&daemon->agent.uploads);
    note_what_is_left(daemon);
    return ready;
}

/* The folder is unlocked before those who wait for the end hear of it. */
static void daemon_release(struct daemon *daemon)
{
    agent_release(&daemon->agent);
    close_at(&daemon->dir_fd);
    connections_release(&daemon->connections);
    close_at(&daemon->connections.listener);
    close_at(&daemon->connections.wake_fd);
    close_at(&daemon->signal_fd);
    arena_release(&daemon->arena);
}

bool agent_run(const char *dir, struct error *err)
{
    AUTO(daemon) daemon = {.dir = dir, .dir_fd = -1, .signal_fd = -1};
    daemon.connections = (struct connections){&daemon.agent, .listener = -1, .wake_fd = -1};
    daemon.program = process_self(&daemon.arena);
    /* While it is open, no file that replaces it can get its inode number. */
    AUTO_CLOSE int program_fd = daemon.program ? open(daemon.program, O_PATH | O_CLOEXEC) : -1;
    if (fstat(program_fd, &daemon.program_file) != 0)
        daemon.program = NULL;
    umask(077);
    /* gRPC would apply these of the first caller to the proxies of all later ones. */
    unsetenv("no_grpc_proxy");
    unsetenv("no_proxy");
    /* By default the memory of a large reply goes back to the kernel, and the next hit spends most
     * of its time faulting it in again. */
    mallopt(M_MMAP_THRESHOLD, REUSED_MEMORY / 2);
    mallopt(M_TRIM_THRESHOLD, REUSED_MEMORY);
    bool served = false;
    return take_folder(&daemon, &served, err) &&
           (served || (signals_open(&daemon.signal_fd, err) && serve(&daemon, err)));
}
