#include "client/run/cleanup.h"

#include "client/base/spool.h"
#include "common/clock.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct watched_file {
    const char *path;
    struct stat before; /* Zeroed if it was absent. */
};

static bool was_written(const struct watched_file *output)
{
    struct stat now;
    return output->path && lstat(output->path, &now) == 0 && S_ISREG(now.st_mode) &&
           (now.st_ino != output->before.st_ino ||
            clock_ns_of(now.st_ctim) != clock_ns_of(output->before.st_ctim));
}

static _Noreturn void attend(struct planner *planner, pid_t client,
                             const struct watched_file *outputs, size_t count)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0); /* A build is often killed as a group. */
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    while (getppid() == client)
        sigwaitinfo(&all, NULL);

    observer_kill_tools(planner->observer);
    for (size_t i = 0; i < count; i++)
        if (was_written(&outputs[i]))
            unlink(outputs[i].path);
    spool_add_fault(
        planner->call, FAULT_KILLED,
        arena_printf(planner->arena, "the call for %s was killed", planner->plan.roots.source));
    scratch_release(&planner->scratch);
    _exit(0);
}

void cleanup_start(struct planner *planner)
{
    const struct plan *plan = &planner->plan;
    struct watched_file outputs[] = {{.path = plan->output}, {.path = plan->depfile}};
    for (size_t i = 0; i < COUNT(outputs); i++)
        if (outputs[i].path)
            lstat(outputs[i].path, &outputs[i].before);
    pid_t client = getpid();
    if ((planner->daemon->call->cleanup = fork()) == 0)
        attend(planner, client, outputs, COUNT(outputs));
}

void cleanup_dismiss(struct call *call)
{
    if (call->cleanup > 0 && kill(call->cleanup, SIGKILL) == 0)
        process_wait(call->cleanup);
    call->cleanup = 0;
}
