/* Observation by seccomp user notification. The kernel holds each listed system call, and lets it
 * continue once it has been noted. Other calls run at full speed. */
#include "client/observe/method.h"

#include "common/clock.h"
#include "proto/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

enum {
    STRAGGLER_WAIT_MS = 1500
};

struct handover {
    struct sock_fprog filter;
    int socket;
};

#define LOAD(offset) ((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset)))
#define RETURN(action) ((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action))
#define IF(test, value, then, otherwise)                                                           \
    ((struct sock_filter)BPF_JUMP(BPF_JMP | (test) | BPF_K, (uint32_t)(value), then, otherwise))

static struct sock_fprog build_filter(struct arena *arena, const struct watch *watch)
{
    VEC(struct sock_filter) code = {0};
    PUSH(arena, &code, LOAD(offsetof(struct seccomp_data, arch)));
    PUSH(arena, &code, IF(BPF_JEQ, watch_architecture(), 1, 0));
    PUSH(arena, &code, RETURN(SECCOMP_RET_USER_NOTIF));
    PUSH(arena, &code, LOAD(offsetof(struct seccomp_data, nr)));
    size_t count = 0;
    for (const struct syscall_rule *rule = watch_rules(&count); count--; rule++) {
        if (watch_may_pass(watch, rule)) {
            PUSH(arena, &code, IF(BPF_JEQ, rule->number, 0, 4));
            PUSH(arena, &code, LOAD(offsetof(struct seccomp_data, args) + 4));
            PUSH(arena, &code, IF(BPF_JEQ, HOOK_MARK, 0, 1));
            PUSH(arena, &code, RETURN(SECCOMP_RET_ALLOW));
            PUSH(arena, &code, LOAD(offsetof(struct seccomp_data, nr)));
        }
        if (rule->kind == SYSCALL_STAT_AT) { /* With AT_EMPTY_PATH it is fstat(). */
            PUSH(arena, &code, IF(BPF_JEQ, rule->number, 0, 4));
            PUSH(arena, &code, LOAD(offsetof(struct seccomp_data, args) + 8 * (size_t)rule->extra));
            PUSH(arena, &code, IF(BPF_JSET, AT_EMPTY_PATH, 0, 1));
            PUSH(arena, &code, RETURN(SECCOMP_RET_ALLOW));
        } else if (rule->kind != SYSCALL_READLINK || watch->links) {
            PUSH(arena, &code, IF(BPF_JEQ, rule->number, 0, 1));
        } else {
            continue;
        }
        PUSH(arena, &code, RETURN(SECCOMP_RET_USER_NOTIF));
    }
    PUSH(arena, &code, RETURN(SECCOMP_RET_ALLOW));
    return (struct sock_fprog){(unsigned short)code.count, code.items};
}

static bool install(void *context)
{
    const struct handover *handover = context;
    long listener = -1;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                           SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                           &handover->filter);
    if (!socket_send(handover->socket, (struct bytes){"", 1}, (int)listener) || listener < 0)
        _exit(127);
    return true;
}

/* Before Linux 5.5 a held call cannot be continued: the flag is rejected before the id is. */
static bool can_continue(int listener)
{
    struct seccomp_notif_resp probe = {.id = UINT64_MAX, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &probe) != 0 && errno == ENOENT;
}

static bool start(struct watched *watched, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(err, "cannot make a socket pair");
    AUTO_CLOSE int ours = ends[0];
    AUTO(arena) arena = {0};
    struct watch *watch = watched->watch;
    struct handover handover = {build_filter(&arena, watch), ends[1]};
    struct process_spec spec = watched->spec;
    spec.prepare = install;
    spec.context = &handover;
    bool started = process_start(&spec, &watch->first, err);
    close(ends[1]);
    if (!started)
        return false;

    char byte = 0;
    if (!socket_receive(ours, &byte, 1, &watched->events) || watched->events < 0 ||
        !can_continue(watched->events)) {
        kill(watch->first, SIGKILL);
        process_wait(watch->first);
        close_at(&watched->events);
        return FAIL(err, ERR_DENIED, "seccomp user notification is refused");
    }
    ioctl(watched->events, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    watched->done = (int)syscall(SYS_pidfd_open, watch->first, 0);
    return true;
}

static void answer(int listener, struct watch *watch)
{
    struct seccomp_notif held = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &held) != 0)
        return;
    uint64_t args[6];
    for (size_t i = 0; i < COUNT(args); i++)
        args[i] = held.data.args[i];
    struct seccomp_notif_resp response = {.id = held.id};
    if (!watch || watch_syscall(watch, (pid_t)held.pid, held.data.arch, held.data.nr, args))
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        response.error = -EPERM;
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void serve(struct watched *watched)
{
    answer(watched->events, watched->watch);
}

/* Serves until no process has the filter. False if the deadline, unless it is 0, passes first. */
static bool serve_rest(int listener, struct watch *watch, int64_t deadline)
{
    for (;;) {
        int64_t left = deadline ? deadline - clock_steady_ms() : -1;
        struct pollfd events = {listener, POLLIN, 0};
        if ((deadline && left < 0) || poll(&events, 1, (int)left) == 0)
            return false;
        if (events.revents & POLLIN)
            answer(listener, watch);
        else if (events.revents)
            return true;
    }
}

/* Without a listener, every held call of a daemon that a tool left behind would fail. */
static void leave_listener(int listener)
{
    if (syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL) != 0)
        return;
    setsid();
    dup2(listener, 0);
    if (syscall(SYS_close_range, 1U, ~0U, 0) != 0)
        for (int fd = 1; fd < 4096; fd++)
            close(fd);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    serve_rest(0, NULL, 0);
    _exit(0);
}

static void finish(struct watched *watched)
{
    struct watch *watch = watched->watch;
    method_none.finish(watched);
    if (!serve_rest(watched->events, watch, clock_steady_ms() + STRAGGLER_WAIT_MS) &&
        !watch->stopping) {
        watch->trace->doubt = "a tool left a process running";
        leave_listener(watched->events);
    }
    close_at(&watched->events);
}

const struct method method_seccomp = {"seccomp", start, serve, finish};
