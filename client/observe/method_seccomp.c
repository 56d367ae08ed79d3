/* Observation by seccomp user notification. The kernel holds each listed system call, and lets it
 * continue, or returns the observer's answer, once it has been noted. Other calls run at full
 * speed. */
#include "client/observe/hook/protocol.h"
#include "client/observe/interruption.h"
#include "client/observe/kernel.h"
#include "client/observe/method.h"
#include "client/observe/proxy.h"
#include "common/clock.h"
#include "proto/wire/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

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
    PUSH(arena, &code, IF(BPF_JEQ, SYS_rt_sigreturn, 0, 1));
    PUSH(arena, &code, RETURN(SECCOMP_RET_USER_NOTIF));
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
        } else if (rule->kind != SYSCALL_READLINK || watch_holds_readlink(watch)) {
            PUSH(arena, &code, IF(BPF_JEQ, rule->number, 0, 1));
        } else {
            continue;
        }
        PUSH(arena, &code, RETURN(SECCOMP_RET_USER_NOTIF));
    }
    PUSH(arena, &code, RETURN(SECCOMP_RET_ALLOW));
    return (struct sock_fprog){(unsigned short)code.count, code.items};
}

static long listen_with(const struct sock_fprog *filter, unsigned long flags)
{
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                   SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW | flags,
                   filter);
}

/* The byte that goes with the listener says whether the kernel, from 5.19 on, took the flag. */
static bool install(void *context)
{
    const struct handover *handover = context;
    long listener = -1;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        listener = listen_with(&handover->filter, SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV);
    char steady = (char)(listener >= 0);
    if (listener < 0 && errno == EINVAL)
        listener = listen_with(&handover->filter, 0);
    if (!socket_send(handover->socket, (struct bytes){&steady, 1}, (int)listener) || listener < 0)
        _exit(127);
    return true;
}

/* From Linux 5.8 on, a listener hangs up when the last process with its filter has ended. Without
 * that, every tool would seem to have left a process running. No call asks for the feature. */
static bool reports_end(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.8") >= 0;
}

/* Where a held call cannot be continued, the flag is rejected before the id is. */
static bool can_continue(int listener)
{
    struct seccomp_notif_resp probe = {.id = UINT64_MAX, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    return ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &probe) != 0 && errno == ENOENT;
}

static bool start(struct watched *watched, struct error *err)
{
    if (!reports_end())
        return FAIL(err, ERR_DENIED, "the kernel is too old for seccomp user notification");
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
    watched->steady = byte;
    ioctl(watched->events, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
    watched->done = (int)syscall(SYS_pidfd_open, watch->first, 0);
    return true;
}

/* False if the thread is being killed. */
static bool returns_from_handler(int listener, struct watch *watch,
                                 const struct seccomp_notif *held)
{
    /* If the thread has left this call, it will make it again or show that it failed. */
    if (!watch->stopping && interruption_is_pending((pid_t)held->pid) &&
        ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &held->id) == 0) {
        watch->interrupted = true;
        watch_stop(watch);
    }
    if (watch->stopping && ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &held->id) == 0)
        processes_kill_held(&watch->processes, watch->trace->snapshot->arena, (pid_t)held->pid);
    return !watch->stopping;
}

static enum proxy_outcome decide(int listener, struct watched *watched,
                                 const struct seccomp_notif *held, long *result)
{
    struct watch *watch = watched->watch;
    uint64_t args[6];
    for (size_t i = 0; i < COUNT(args); i++)
        args[i] = held->data.args[i];
    *result = -EPERM;
    if (held->data.nr == SYS_rt_sigreturn && held->data.arch == watch_architecture())
        return returns_from_handler(listener, watch, held) ? PROXY_CONTINUE : PROXY_RESULT;
    return watch_syscall(watch, (pid_t)held->pid, held->data.arch, held->data.nr, args)
               ? proxy_answer(watch, listener, held, watched->steady, result)
               : PROXY_RESULT;
}

/* Without `watched`, every call just continues. */
static void answer(int listener, struct watched *watched)
{
    struct seccomp_notif held = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &held) != 0)
        return;
    long result = 0;
    enum proxy_outcome outcome =
        watched ? decide(listener, watched, &held, &result) : PROXY_CONTINUE;
    struct seccomp_notif_resp response = {.id = held.id};
    if (outcome == PROXY_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (result < 0)
        response.error = (int32_t)result;
    else
        response.val = result;
    if (outcome != PROXY_SENT)
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

static void serve(struct watched *watched)
{
    answer(watched->events, watched);
}

/* Serves until no process has the filter. False if the deadline, unless it is 0, passes first. */
static bool serve_rest(int listener, struct watched *watched, int64_t deadline)
{
    for (;;) {
        int64_t left = deadline ? deadline - clock_steady_ms() : -1;
        struct pollfd events = {listener, POLLIN, 0};
        if ((deadline && left < 0) || poll(&events, 1, (int)left) == 0)
            return false;
        if (events.revents & POLLIN)
            answer(listener, watched);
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
    processes_reap(&watch->processes, watch->first); /* A zombie may still count as a user. */
    if (!serve_rest(watched->events, watched, clock_steady_ms() + STRAGGLER_WAIT_MS) &&
        !watch->stopping) {
        watch->trace->doubt = "a tool left a process running";
        leave_listener(watched->events);
    }
    close_at(&watched->events);
}

const struct method method_seccomp = {"seccomp", start, serve, finish};
