#include "client/daemon/daemon_start.h"

#include "client/daemon/daemon_wait.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"
#include "proto/wire/frame.h"
#include "proto/wire/release.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    START_WAIT_MS = 15 * 1000,
    LONGEST_PAUSE_MS = 50
};

/* The queue of a frozen daemon fills up, and then connect() waits as well. */
static bool connect_unless_frozen(const struct call *call, int fd,
                                  const struct sockaddr_un *address)
{
    struct timeval stall = {DAEMON_SILENCE_MS / 1000, 0};
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &stall, sizeof stall) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &stall, sizeof stall) != 0)
        return false;
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
        return fcntl(fd, F_SETFL, 0) == 0;
    if (errno != EAGAIN)
        return false;
    bool frozen = daemon_seems_frozen(call);
    errno = EAGAIN;
    return !frozen && fcntl(fd, F_SETFL, 0) == 0 &&
           connect(fd, (const struct sockaddr *)address, sizeof *address) == 0;
}

bool daemon_dial(const struct call *call, int *fd, struct error *err)
{
    const char *dir = call->settings.dir;
    struct sockaddr_un address;
    AUTO_CLOSE int dir_fd = -1;
    if (!frame_address(dir, &address, &dir_fd, err))
        return false;
    AUTO_CLOSE int socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (socket_fd < 0 || !connect_unless_frozen(call, socket_fd, &address)) {
        if (errno == ENOENT || errno == ECONNREFUSED)
            return FAIL(err, ERR_NOT_FOUND, "no daemon serves %s", dir);
        return errno == EAGAIN ? daemon_fail_frozen(call, err)
                               : FAIL_ERRNO(err, "cannot reach the daemon of %s", dir);
    }
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != geteuid())
        return FAIL(err, ERR_DENIED, "the daemon of %s belongs to another user", dir);
    return (*fd = fcntl(socket_fd, F_DUPFD_CLOEXEC, 0)) >= 0 ||
           FAIL_ERRNO(err, "cannot keep the connection");
}

const char *daemon_program(const struct call *call)
{
    const char *self = process_self(call->arena);
    const char *beside = self ? path_join(call->arena, path_dir(call->arena, self), "cubbyd") : "";
    return file_is_program(beside)
               ? beside
               : process_find(call->arena, "cubbyd", env_get(&call->command.env, "PATH"));
}

/* Forks once more, so that the daemon is nobody's child when this process becomes the compiler. */
static bool detach(void *clone_flags)
{
    long pid = syscall(SYS_clone, SIGCHLD | *(const long *)clone_flags, NULL, NULL, NULL, NULL);
    if (pid > 0)
        _exit(0);
    return pid == 0;
}

/* The daemon closes its standard error once it serves, and says there why it cannot. */
static bool await_ready(const struct call *call, int pipe_fd, struct buf *said, struct error *err)
{
    struct pollfd fds[1 + CANCEL_FDS] = {{pipe_fd, POLLIN, 0}};
    cancel_fill(&call->cancel, fds + 1);
    for (;;) {
        int ready = poll(fds, COUNT(fds), START_WAIT_MS);
        if (ready == 0)
            return daemon_fail_frozen(call, err);
        if (ready < 0 || !fds[0].revents)
            return FAIL(err, ERR_CANCELLED, "interrupted");
        ssize_t got = read(pipe_fd, buf_reserve(said, 512), 512);
        if (got <= 0)
            return true;
        buf_commit(said, (size_t)got);
    }
}

static bool launch(struct call *call, const struct strings *inherited, long clone_flags, int *fd,
                   struct error *err)
{
    const char *program = daemon_program(call), *dir = call->settings.dir;
    if (!program)
        return FAIL(err, ERR_UNAVAILABLE, "cubbyd is neither beside cubby nor on PATH");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_ERRNO(err, "cannot make a pipe");
    AUTO_CLOSE int reader = ends[0];

    /* Settings reach the daemon with each session, and a build's preloaded libraries not at all. */
    struct strings env = {0};
    strings_push(call->arena, &env, "LC_ALL=C");
    strings_push(call->arena, &env,
                 arena_printf(call->arena, RELEASE_STARTER_VARIABLE "=%u %s", release_own().frame,
                              release_own().version));
    EACH (variable, inherited)
        if (!text_matches(*variable, LIST("CUBBY_*", "LD_PRELOAD=*", "LC_ALL=*")))
            strings_push(call->arena, &env, *variable);
    struct process_spec spec = {.program = program,
                                .argv = LIST(program, "--local", "--dir", dir),
                                .env = env.items,
                                .dir = "/",
                                .stdio = {-1, -1, ends[1]},
                                .new_session = true,
                                .outlives_parent = true,
                                .prepare = detach,
                                .context = &clone_flags};
    pid_t pid = 0;
    bool started = process_start(&spec, &pid, err);
    close(ends[1]);
    if (!started)
        return false;
    process_wait(pid);

    AUTO(buf) said = {0};
    if (!await_ready(call, reader, &said, err))
        return false;
    if (daemon_dial(call, fd, err))
        return true;
    if (said.size)
        error_set(err, ERR_UNAVAILABLE, "%.*s", (int)strcspn(said.data, "\n"), said.data);
    return false;
}

static bool is_worth_another_try(const struct call *call, const struct error *err)
{
    return err->code == ERR_UNAVAILABLE && !daemon_seems_frozen(call);
}

/* A build's library path may hold an older libstdc++ than gRPC needs, or cubbyd's own libraries. */
static bool launch_with_libraries(struct call *call, long clone_flags, int *fd, struct error *err)
{
    const struct strings *env = &call->command.env;
    struct strings plain = env_with(call->arena, env, "LD_LIBRARY_PATH", NULL);
    return launch(call, &plain, clone_flags, fd, err) ||
           (plain.count != env->count && is_worth_another_try(call, err) &&
            launch(call, env, clone_flags, fd, err));
}

static bool is_traced(void)
{
    AUTO(buf) status = {0};
    return file_read("/proc/self/status", &status, NULL) &&
           !strstr(buf_text(&status), "\nTracerPid:\t0\n");
}

/* A tracer such as `strace -f` would wait for the daemon to end. But where a tracer has a filter
 * hand it system calls, a process that it does not follow cannot even execute a program. */
static bool start(struct call *call, int *fd, struct error *err)
{
    return launch_with_libraries(call, CLONE_UNTRACED, fd, err) ||
           (is_worth_another_try(call, err) && is_traced() &&
            launch_with_libraries(call, 0, fd, err));
}

/* Whether a daemon that was found frozen while it started or ended still holds the folder. */
static bool is_stuck(const struct call *call)
{
    if (!daemon_seems_frozen(call))
        return false;
    AUTO_CLOSE int fd = open(call->settings.dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* Anyone could have made the folder that stands in for a home, and filled its store. */
static bool check_owner(const struct settings *settings, struct error *err)
{
    struct stat status;
    return !settings->dir_is_public ||
           (lstat(settings->dir, &status) == 0 && status.st_uid == geteuid()) ||
           FAIL(err, ERR_DENIED, "%s belongs to another user; set HOME or CUBBY_DIR",
                settings->dir);
}

bool daemon_connect(struct call *call, bool may_start, int *fd, struct error *err)
{
    const char *dir = call->settings.dir;
    if (daemon_dial(call, fd, err))
        return true;
    if (err->code != ERR_NOT_FOUND || !may_start || !dir_make(dir, 0700, err) ||
        !check_owner(&call->settings, err))
        return false;

    /* Of the first calls of a parallel build, one starts the daemon and the others wait for it. */
    AUTO_CLOSE int lock =
        open(path_join(call->arena, dir, "start.lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return FAIL_ERRNO(err, "cannot write to %s", dir);
    int64_t deadline = clock_steady_ms() + START_WAIT_MS;
    for (int pause = 2; flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         pause += pause < LONGEST_PAUSE_MS) {
        if (cancel_wait(&call->cancel, pause))
            return FAIL(err, ERR_CANCELLED, "interrupted");
        if (daemon_dial(call, fd, NULL))
            return true;
        /* The starter itself may have been suspended. A second daemon does no harm. */
        if (clock_steady_ms() > deadline)
            break;
    }
    return daemon_dial(call, fd, NULL) ||
           (is_stuck(call) ? daemon_fail_frozen(call, err) : start(call, fd, err));
}
