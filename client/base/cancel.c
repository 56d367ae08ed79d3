#include "client/base/cancel.h"

#include "common/mem.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>

void cancel_start(struct cancel *cancel)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < COUNT(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&watched, endings[i]);
    }
    cancel->signals = signalfd(-1, &watched, SFD_CLOEXEC);
    cancel->given_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    cancel->started = true;
    sigprocmask(SIG_BLOCK, cancel->signals < 0 ? NULL : &watched, &cancel->before);
}

void cancel_give_up(const struct cancel *cancel)
{
    eventfd_write(cancel->given_up, 1);
}

void cancel_resume(const struct cancel *cancel)
{
    eventfd_t count;
    eventfd_read(cancel->given_up, &count);
}

void cancel_fill(const struct cancel *cancel, struct pollfd fds[CANCEL_FDS])
{
    fds[0] = (struct pollfd){cancel->started ? cancel->signals : -1, POLLIN, 0};
    fds[1] = (struct pollfd){cancel->started ? cancel->given_up : -1, POLLIN, 0};
}

bool cancel_wait(const struct cancel *cancel, int timeout_ms)
{
    struct pollfd fds[CANCEL_FDS];
    cancel_fill(cancel, fds);
    return poll(fds, CANCEL_FDS, timeout_ms) > 0;
}

void cancel_release(struct cancel *cancel)
{
    if (!cancel->started)
        return;
    cancel->started = false;
    close_at(&cancel->signals);
    close_at(&cancel->given_up);
    sigprocmask(SIG_SETMASK, &cancel->before, NULL);
}
