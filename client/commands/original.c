#include "client/commands/original.h"

#include "common/process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int original_become(const struct command *command)
{
    execvpe(command->program, (char *const *)command->argv.items,
            (char *const *)command->env.items);
    int cause = errno;
    fprintf(stderr, "cubby: cannot run %s: %s\n", command->program, strerror(cause));
    return cause == ENOENT ? 127 : 126;
}

static bool is_to_end(const struct cancel *cancel)
{
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&pending, number) == 1 && !sigismember(&cancel->before, number))
            return true;
    return false;
}

static int await(pid_t child, const sigset_t *signals, struct rusage *usage)
{
    int status = 0;
    for (pid_t ended; (ended = wait4(child, &status, WNOHANG, usage)) != child;) {
        siginfo_t about;
        if (ended < 0)
            return W_EXITCODE(127, 0);
        /* A signal from the terminal reaches the child by itself. */
        if (sigwaitinfo(signals, &about) > 0 && about.si_signo != SIGCHLD &&
            about.si_code != SI_KERNEL)
            kill(child, about.si_signo);
    }
    return status;
}

int original_run(const struct command *command, const struct cancel *cancel, uint64_t *peak_bytes)
{
    if (is_to_end(cancel))
        return -1;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigprocmask(SIG_BLOCK, NULL, &signals); /* With those that `cancel` watches. */
    pid_t parent = getpid(), child = fork();
    if (child < 0)
        return -1;
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sigprocmask(SIG_SETMASK, &cancel->before, NULL);
        _exit(getppid() == parent ? original_become(command) : 127);
    }
    struct rusage usage = {0};
    int status = await(child, &signals, &usage);
    *peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    return status;
}

int original_end_like(int status)
{
    if (WIFSIGNALED(status)) {
        /* Its own core would replace the command's. */
        prctl(PR_SET_DUMPABLE, 0);
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    return process_exit_code(status);
}
