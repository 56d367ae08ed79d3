#include "storage/database/guard.h"

#include "storage/database/restart.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <unistd.h>

static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};

/* A signal handler takes no context, so these cannot be anywhere else. */
static pthread_once_t installed = PTHREAD_ONCE_INIT;
static struct sigaction previous[COUNT(FAULTS)];
static _Thread_local sigjmp_buf *volatile way_out;
static _Thread_local volatile bool catches_aborts;
static char *const *restart_argv;

static void on_fault(int number, siginfo_t *info, void *machine)
{
    (void)machine;
    bool sent = info->si_code <= 0;
    if (way_out && number == SIGABRT && catches_aborts && restart_argv && info->si_pid == getpid())
        siglongjmp(*way_out, SIGSEGV);
    if (way_out && !sent)
        siglongjmp(*way_out, number);
    /* The instruction runs again on return, and faults into the previous handler. */
    for (size_t i = 0; i < COUNT(FAULTS); i++)
        if (FAULTS[i] == number)
            sigaction(number, &previous[i], NULL);
    if (sent)
        raise(number);
}

static void install(void)
{
    /* With SA_NODEFER there is no mask to restore, so a guard costs no system call. */
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    for (size_t i = 0; i < COUNT(FAULTS); i++)
        sigaction(FAULTS[i], &action, &previous[i]);
}

int guard_run(void (*run)(void *), void *context)
{
    pthread_once(&installed, install);
    sigjmp_buf here, *outer = way_out;
    int number = sigsetjmp(here, 0);
    if (!number) {
        way_out = &here;
        run(context);
    }
    way_out = outer;
    return number;
}

int guard_run_on_heap(void (*run)(void *), void *context)
{
    catches_aborts = true;
    int number = guard_run(run, context);
    catches_aborts = false;
    return number;
}

void guard_escape(void)
{
    if (way_out)
        siglongjmp(*way_out, SIGABRT);
}

void restart_on_fault(char *const *argv)
{
    restart_argv = argv;
}

bool guard_restart(void)
{
    static const char line[] = "{\"level\":\"error\",\"event\":\"restarting\","
                               "\"cause\":\"a fault in LMDB; its file is set aside\"}\n";
    if (!restart_argv)
        return false;
    (void)!write(STDERR_FILENO, line, sizeof line - 1);
    /* Its own path keeps the name of the process. */
    execv((const char *)getauxval(AT_EXECFN), restart_argv);
    return execv("/proc/self/exe", restart_argv) == 0;
}
