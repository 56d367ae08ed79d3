/* As LD_AUDIT, makes a tool wait at its start if its command line matches the pattern GATE_START,
 * and at its end if it matches GATE_END. It waits for SIGUSR2, under the name GATE with "-start" or
 * "-end". None of this reaches a file, so no observer sees it.
 *
 * With GATE_HANDLER, the tool then handles SIGALRM without a restart, and looks for a.c as a
 * careless program does: if that fails, it says so and goes on. */
#include <errno.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char line[1 << 16];

static int wait_if(const char *variable, const char *place)
{
    const char *pattern = getenv(variable);
    if (!pattern || fnmatch(pattern, line, 0) != 0)
        return 0;
    char name[16];
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR2);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    snprintf(name, sizeof name, "%s-%s", getenv("GATE"), place);
    prctl(PR_SET_NAME, name);
    while (sigtimedwait(&wanted, NULL, &(struct timespec){.tv_sec = 30}) < 0)
        if (errno != EINTR)
            _exit(1);
    prctl(PR_SET_NAME, "passed");
    return 1;
}

static void on_alarm(int number)
{
    (void)number;
    prctl(PR_SET_NAME, "alarmed");
}

__attribute__((constructor)) static void start(int argc, char **argv)
{
    for (int i = 0; i < argc; i++)
        snprintf(line + strlen(line), sizeof line - strlen(line), "%s ", argv[i]);
    if (!wait_if("GATE_START", "start") || !getenv("GATE_HANDLER"))
        return;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    if (access("a.c", R_OK) != 0)
        perror("a.c");
}

__attribute__((destructor)) static void end(void)
{
    wait_if("GATE_END", "end");
}

unsigned la_version(unsigned version);

unsigned la_version(unsigned version)
{
    return version;
}
