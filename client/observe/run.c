#include "client/observe/run.h"

#include "client/observe/method.h"
#include "common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static const struct method *const methods[] = {
    [OBSERVE_SECCOMP] = &method_seccomp,
    [OBSERVE_PTRACE] = &method_ptrace,
    [OBSERVE_NONE] = &method_none,
};

struct capture {
    int ours, theirs;
    struct buf text;
};

static void capture_release(struct capture *capture)
{
    close_at(&capture->ours);
    close_at(&capture->theirs);
    buf_release(&capture->text);
}

/* Compilers choose colours and line widths by what standard error is. */
static bool open_terminal(struct capture *capture, unsigned columns)
{
    int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    struct termios mode;
    struct winsize size = {.ws_row = 24, .ws_col = (unsigned short)columns};
    if ((capture->ours = posix_openpt(flags)) < 0 || unlockpt(capture->ours) != 0 ||
        (capture->theirs = ioctl(capture->ours, TIOCGPTPEER, flags)) < 0 ||
        tcgetattr(capture->theirs, &mode) != 0)
        return false;
    cfmakeraw(&mode);
    return tcsetattr(capture->theirs, TCSANOW, &mode) == 0 &&
           ioctl(capture->theirs, TIOCSWINSZ, &size) == 0;
}

static bool open_pipe(struct capture *capture)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    capture->ours = ends[0];
    capture->theirs = ends[1];
    return true;
}

static bool capture_open(struct capture *capture, struct terminal terminal, struct error *err)
{
    bool open = terminal.present ? open_terminal(capture, terminal.columns) : open_pipe(capture);
    return (open && fcntl(capture->ours, F_SETFL, O_NONBLOCK) == 0) ||
           FAIL_ERRNO(err, "cannot capture a tool's output");
}

static void capture_drain(struct capture *capture)
{
    enum {
        PIECE = 4096
    };
    while (capture->ours >= 0) {
        ssize_t got = read(capture->ours, buf_reserve(&capture->text, PIECE), PIECE);
        if (got > 0)
            buf_commit(&capture->text, (size_t)got);
        else if (got < 0 && errno == EAGAIN)
            return;
        else
            close_at(&capture->ours);
    }
}

static struct bytes capture_keep(struct arena *arena, struct capture *capture)
{
    capture_drain(capture);
    return arena_take(arena, &capture->text);
}

static const struct method *start(struct runner *runner, struct watched *watched, struct error *err)
{
    for (enum observe_mode mode = runner->method;; runner->method = ++mode) {
        struct error problem = {0};
        if (methods[mode]->start(watched, &problem))
            return methods[mode];
        if (problem.code != ERR_DENIED || mode == OBSERVE_NONE) {
            error_set(err, problem.code, "%s", problem.message);
            return NULL;
        }
    }
}

static bool has_ended(pid_t pid)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid;
}

struct ticks {
    uint64_t peak;
    bool refused; /* The monitor has ended the run. */
};

/* -1 without a monitor. A timeout for poll() would set a timer anew for each held system call. */
static int open_timer(const struct watch *watch)
{
    struct timespec period = {0, MONITOR_EVERY_MS * NS_PER_MS};
    int timer = watch->monitor ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;
    if (timer >= 0)
        timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    return timer;
}

static void tick(struct watch *watch, int timer, struct ticks *ticks)
{
    uint64_t periods;
    (void)!read(timer, &periods, sizeof periods);
    struct tree_usage usage = watch->first && method_has_own_proc()
                                  ? resources_used_by(watch->first)
                                  : (struct tree_usage){0};
    ticks->peak = usage.memory > ticks->peak ? usage.memory : ticks->peak;
    if ((ticks->refused = !watch->monitor->tick(watch->monitor, usage)))
        watch_stop(watch);
}

/* Returns when the first process has ended or is being stopped. False if cancelled. */
static bool attend(struct runner *runner, const struct method *method, struct watched *watched,
                   struct ticks *ticks, struct capture *out, struct capture *errors)
{
    enum {
        EVENTS,
        DONE,
        OUT,
        ERRORS,
        TIMER,
        CANCEL
    };
    struct pollfd fds[CANCEL + CANCEL_FDS] = {{watched->events, POLLIN, 0},
                                              {watched->done, POLLIN, 0}};
    AUTO_CLOSE int timer = open_timer(watched->watch);
    fds[TIMER] = (struct pollfd){timer, POLLIN, 0};
    cancel_fill(runner->cancel, fds + CANCEL);
    while (!watched->watch->stopping) {
        fds[OUT] = (struct pollfd){out->ours, POLLIN, 0};
        fds[ERRORS] = (struct pollfd){errors->ours, POLLIN, 0};
        if (poll(fds, COUNT(fds), watched->done < 0 ? 5 : -1) < 0)
            continue;
        if (fds[CANCEL].revents || fds[CANCEL + 1].revents) {
            watch_stop(watched->watch);
            return false;
        }
        if ((fds[EVENTS].revents & POLLIN) && method->serve)
            method->serve(watched);
        else if (fds[EVENTS].revents)
            fds[EVENTS].fd = -1;
        if (fds[TIMER].revents)
            tick(watched->watch, timer, ticks);
        if (fds[OUT].revents)
            capture_drain(out);
        if (fds[ERRORS].revents)
            capture_drain(errors);
        if (watched->done < 0 ? has_ended(watched->watch->first) : fds[DONE].revents != 0)
            break;
    }
    return true;
}

/* With no `method`, the first one that the system allows is taken. */
static bool run_by(const struct method *method, struct runner *runner,
                   const struct command *command, struct watch *watch, struct run *run,
                   struct error *err)
{
    AUTO(capture) out = {-1, -1, {0}};
    AUTO(capture) errors = {-1, -1, {0}};
    if (!capture_open(&out, (struct terminal){0}, err) ||
        !capture_open(&errors, runner->terminal, err))
        return false;
    struct watched watched = {.watch = watch,
                              .events = -1,
                              .done = -1,
                              .spec = {.program = command->program,
                                       .argv = command->argv.items,
                                       .env = command->env.items,
                                       .stdio = {-1, out.theirs, errors.theirs}}};
    if (method ? !method->start(&watched, err) : !(method = start(runner, &watched, err)))
        return false;
    close_at(&out.theirs);
    close_at(&errors.theirs);

    struct ticks ticks = {0};
    bool attended = attend(runner, method, &watched, &ticks, &out, &errors);
    method->finish(&watched);
    watch_release(watch);
    uint64_t largest = (uint64_t)watched.usage.ru_maxrss << 10;
    *run = (struct run){watched.status, capture_keep(runner->arena, &out),
                        capture_keep(runner->arena, &errors),
                        largest > ticks.peak ? largest : ticks.peak};
    if (!attended || cancel_wait(runner->cancel, 0))
        return FAIL(err, ERR_CANCELLED, "interrupted");
    if (ticks.refused)
        return FAIL(err, ERR_LIMIT, "memory ran short");
    if (watch->interrupted)
        return FAIL(err, ERR_CANCELLED, "a signal interrupted a tool while it was observed");
    if (watch->unexpected)
        return FAIL(err, ERR_DENIED, "it starts %s, which is no part of a known compiler",
                    watch->unexpected);
    return !watch->stream ||
           FAIL(err, ERR_UNSUPPORTED, "%s is a stream, not a file", watch->stream);
}

bool run_command(struct runner *runner, const struct command *command, struct watch *watch,
                 struct run *run, struct error *err)
{
    return run_by(NULL, runner, command, watch, run, err);
}

static bool start_intercepted(struct watched *watched, struct error *err)
{
    struct interception *interception = watched->watch->context;
    if (!intercept_start(interception, &watched->spec, err))
        return false;
    watched->done = interception->done;
    watched->watch->first = interception->first;
    return true;
}

static void finish_intercepted(struct watched *watched)
{
    struct interception *interception = watched->watch->context;
    if (watched->watch->stopping && poll(&(struct pollfd){watched->done, POLLIN, 0}, 1, 0) == 0)
        kill(interception->first, SIGKILL);
    watched->status = intercept_finish(interception);
}

bool run_wrapper(struct runner *runner, const struct command *command,
                 struct interception *interception, struct monitor *monitor, struct run *run,
                 struct error *err)
{
    static const struct method intercepted = {"", start_intercepted, NULL, finish_intercepted};
    struct trace unused = {0};
    return run_by(interception ? &intercepted : &method_none, runner, command,
                  &(struct watch){.trace = &unused, .monitor = monitor, .context = interception},
                  run, err);
}

const char *runner_method_name(const struct runner *runner)
{
    return methods[runner->method]->name;
}
