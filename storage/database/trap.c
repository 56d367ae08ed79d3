#include "storage/database/trap.h"

#include "common/mem.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE};

/* A signal handler takes no context, so these cannot be anywhere else. */
static pthread_once_t installed = PTHREAD_ONCE_INIT;
static struct sigaction previous[COUNT(FAULTS)];
static _Thread_local sigjmp_buf *volatile way_out;

static void on_fault(int number, siginfo_t *info, void *machine)
{
    (void)machine;
    bool sent = info->si_code <= 0;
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
    /* With SA_NODEFER there is no mask to restore, so a trap costs no system call. */
    struct sigaction action = {.sa_sigaction = on_fault,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK};
    for (size_t i = 0; i < COUNT(FAULTS); i++)
        sigaction(FAULTS[i], &action, &previous[i]);
}

int trap_run(void (*run)(void *), void *context)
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

void trap_abort(void)
{
    if (way_out)
        siglongjmp(*way_out, SIGABRT);
}
