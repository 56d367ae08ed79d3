#include "client/steps/janitor.h"

#include "client/report/spool.h"
#include "client/scratch.h"
#include "common/clock.h"
#include "common/process.h"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
    const char *path;
    struct stat before; /* Zeroed if it was absent. */
};

static bool was_written(const struct output *output)
{
    struct stat now;
    return output->path && lstat(output->path, &now) == 0 && S_ISREG(now.st_mode) &&
           (now.st_ino != output->before.st_ino ||
            clock_ns_of(now.st_ctim) != clock_ns_of(output->before.st_ctim));
}

static _Noreturn void attend(struct build *build, pid_t wrapper, const struct output *outputs,
                             size_t count)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setpgid(0, 0); /* A build is often killed as a group. */
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    while (getppid() == wrapper)
        sigwaitinfo(&all, NULL);

    build_kill_tools(build);
    for (size_t i = 0; i < count; i++)
        if (was_written(&outputs[i]))
            unlink(outputs[i].path);
    spool_add_fault(build->call, FAULT_KILLED,
                    arena_printf(build->arena, "the call for %s was killed", build->places.source));
    scratch_remove(build->scratch, &build->scratch_lock);
    _exit(0);
}

void janitor_start(struct build *build)
{
    struct output outputs[] = {{.path = build->plan.output}, {.path = build->plan.depfile}};
    for (size_t i = 0; i < COUNT(outputs); i++)
        if (outputs[i].path)
            lstat(outputs[i].path, &outputs[i].before);
    pid_t wrapper = getpid();
    if ((build->call->janitor = fork()) == 0)
        attend(build, wrapper, outputs, COUNT(outputs));
}

void janitor_dismiss(struct call *call)
{
    if (call->janitor > 0 && kill(call->janitor, SIGKILL) == 0)
        process_wait(call->janitor);
    call->janitor = 0;
}
