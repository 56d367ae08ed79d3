#include "server/core/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

bool signals_open(int *fd, struct error *err)
{
    sigset_t taken;
    sigemptyset(&taken);
    sigaddset(&taken, SIGTERM);
    sigaddset(&taken, SIGINT);
    sigaddset(&taken, SIGHUP);
    *fd = signalfd(-1, &taken, SFD_CLOEXEC);
    /* Blocked, not ignored: an ignored signal would stay so in the actions. */
    sigaddset(&taken, SIGPIPE);
    sigaddset(&taken, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &taken, NULL);
    signal(SIGCHLD, SIG_DFL);
    return *fd >= 0 || FAIL_ERRNO(err, "cannot watch for signals");
}

int signals_read(int fd)
{
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) != sizeof info)
        if (errno != EINTR)
            return 0;
    return (int)info.ssi_signo;
}
