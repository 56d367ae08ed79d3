#include "client/observe/intercept.h"

#include "client/observe/kernel.h"
#include "client/observe/program.h"
#include "client/observe/registers.h"
#include "client/observe/stack.h"
#include "common/file.h"
#include "common/path.h"
#include "common/sync.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    STOP_AT_CALL = SIGTRAP | 0x80,
    STOP_AT_EXEC = SIGTRAP | PTRACE_EVENT_EXEC << 8,
};

struct tracer {
    struct interception *interception;
    bool has_executed; /* The first process has become the wrapper. */
    bool has_ended;
    int status;
};

/* Waits for one process, or with -1 for any. Returns 0 if it has ended. */
static pid_t await_stop(struct tracer *tracer, pid_t pid, int *stop)
{
    int status = 0;
    pid_t found = 0;
    while ((found = waitpid(pid, &status, __WALL | __WNOTHREAD)) < 0 && errno == EINTR) {
    }
    *stop = status >> 8;
    if (found > 0 && WIFSTOPPED(status))
        return found;
    if (found == tracer->interception->first || (found < 0 && pid < 0)) {
        tracer->has_ended = true;
        tracer->status = found < 0 ? W_EXITCODE(127, 0) : status;
    }
    return 0;
}

static long signal_of(int stop)
{
    return stop >> 8 || stop == STOP_AT_CALL ? 0 : stop;
}

static void resume(pid_t pid, int stop)
{
    bool suspended = stop >> 8 == PTRACE_EVENT_STOP && (stop & 0xff) != SIGTRAP;
    ptrace(suspended ? PTRACE_LISTEN : PTRACE_SYSCALL, pid, NULL, signal_of(stop));
}

/* Lets the process run until it enters or leaves a system call, or has executed a program. */
static bool advance(struct tracer *tracer, pid_t pid, int *stop)
{
    for (*stop = 0; resume(pid, *stop), await_stop(tracer, pid, stop);)
        if (*stop == STOP_AT_CALL || *stop == STOP_AT_EXEC)
            return true;
    return false;
}

/* The program's first system call is its loader's, so none of its own code has run by then. That
 * call becomes execve() or, without a command, exit_group(0). If that fails, the program goes on.
 */
static void divert(struct tracer *tracer, pid_t pid, const struct command *command, bool privileged)
{
    struct registers own;
    uint64_t args[3] = {0};
    int stop = 0;
    /* The first stop is the way out of the execve() that has just been made. */
    for (int stops = 0; stops < 2; stops++)
        if (!advance(tracer, pid, &stop))
            return;
    if (!registers_read(pid, &own) ||
        (command && !stack_write_command(pid, registers_stack(&own), command, args)) ||
        !registers_divert(pid, own, command ? SYS_execve : SYS_exit_group, args))
        return;
    if (command && !privileged && advance(tracer, pid, &stop) && stop == STOP_AT_CALL)
        registers_rewind(pid, own);
}

static bool is_privileged(const char *path)
{
    struct stat status;
    return (stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID))) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

/* The kernel has put a script's interpreter, and perhaps one option, before the script's path. */
static void drop_interpreter(struct command *command)
{
    struct strings *argv = &command->argv;
    for (size_t i = 1; i < argv->count && i <= 2; i++)
        if (text_equal(argv->items[i], command->program)) {
            *argv = (struct strings){argv->items + i, argv->count - i, 0};
            return;
        }
}

static bool describe(struct arena *arena, struct execution *execution, enum program_kind *kind)
{
    struct registers registers;
    struct command *command = &execution->command;
    pid_t pid = execution->pid;
    if (!registers_read(pid, &registers) ||
        !stack_read_command(arena, pid, registers_stack(&registers), command) ||
        !(execution->directory = file_link_target(arena, arena_printf(arena, "/proc/%d/cwd", pid))))
        return false;
    execution->path = path_join(arena, execution->directory, command->program);
    if ((*kind = program_inspect(arena, execution->path).kind) == PROGRAM_SCRIPT)
        drop_interpreter(command);
    if (!strchr(command->program, '/'))
        command->program = arena_printf(arena, "./%s", command->program);
    return true;
}

static void on_exec(struct tracer *tracer, pid_t pid)
{
    struct interception *interception = tracer->interception;
    struct execution execution = {.pid = pid};
    enum program_kind kind = PROGRAM_UNKNOWN;
    bool described = describe(interception->arena, &execution, &kind),
         is_wrapper = !tracer->has_executed;
    tracer->has_executed = true;
    /* A traced process gains no privileges, so it executes the program again once it is free. */
    bool privileged = described && kind != PROGRAM_SCRIPT && is_privileged(execution.path);
    enum interception_answer answer =
        privileged                 ? INTERCEPT_REPLACE
        : described && !is_wrapper ? interception->on_execution(interception->context, &execution)
                                   : INTERCEPT_FOLLOW;
    if (answer == INTERCEPT_REPLACE || answer == INTERCEPT_SUCCEED)
        divert(tracer, pid, answer == INTERCEPT_REPLACE ? &execution.command : NULL, privileged);
    ptrace(answer == INTERCEPT_FOLLOW ? PTRACE_SYSCALL : PTRACE_DETACH, pid, NULL, NULL);
}

/* A process has one tracer only. Where strace, a debugger or a leak checker is about to become one,
 * this one steps aside. */
static void on_call(struct tracer *tracer, pid_t pid)
{
    struct syscall_stop call;
    if (!registers_read_syscall(pid, &call) || !call.entering || call.number != SYS_ptrace) {
        resume(pid, STOP_AT_CALL);
        return;
    }
    pid_t wanted = (pid_t)call.args[1];
    int stop = 0;
    if (wanted > 0 && wanted != pid && ptrace(PTRACE_INTERRUPT, wanted, NULL, NULL) == 0 &&
        await_stop(tracer, wanted, &stop))
        ptrace(PTRACE_DETACH, wanted, NULL, signal_of(stop));
    ptrace(PTRACE_DETACH, pid, NULL, NULL);
}

struct launch {
    struct interception *interception;
    const struct process_spec *spec;
    struct error *err;
    int gate[2]; /* The child waits for this pipe to close. */
    bool started;
    sem_t known;
};

static bool await_tracer(void *context)
{
    const struct launch *launch = context;
    char byte = 0;
    close(launch->gate[1]);
    while (read(launch->gate[0], &byte, 1) < 0 && errno == EINTR) {
    }
    return !launch->spec->prepare || launch->spec->prepare(launch->spec->context);
}

static bool start_traced(struct launch *launch)
{
    struct interception *interception = launch->interception;
    if (pipe2(launch->gate, O_CLOEXEC) != 0)
        return FAIL_ERRNO(launch->err, "cannot make a pipe");
    struct process_spec spec = *launch->spec;
    spec.prepare = await_tracer;
    spec.context = launch;
    bool started = process_start(&spec, &interception->first, launch->err);
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    interception->traced = started && ptrace(PTRACE_SEIZE, interception->first, NULL, options) == 0;
    /* A byte as well, since another thread's child may hold the pipe open. */
    (void)!write(launch->gate[1], "", 1);
    close(launch->gate[0]);
    close(launch->gate[1]);
    return started;
}

/* A tracee belongs to one thread. Those that the wrapper leaves behind are free when it ends. */
static void *trace(void *context)
{
    struct launch *launch = context;
    struct tracer tracer = {.interception = launch->interception};
    tracer.has_ended = !(launch->started = start_traced(launch));
    sem_post(&launch->known);
    for (int stop = 0; !tracer.has_ended;) {
        pid_t pid = await_stop(&tracer, -1, &stop);
        if (pid && stop == STOP_AT_EXEC)
            on_exec(&tracer, pid);
        else if (pid && stop == STOP_AT_CALL)
            on_call(&tracer, pid);
        else if (pid)
            resume(pid, stop);
    }
    eventfd_write(tracer.interception->done, 1);
    return (void *)(intptr_t)tracer.status;
}

bool intercept_start(struct interception *interception, const struct process_spec *spec,
                     struct error *err)
{
    struct launch launch = {interception, spec, err, .started = false};
    sem_init(&launch.known, 0, 0);
    if ((interception->done = eventfd(0, EFD_CLOEXEC)) < 0)
        return FAIL_ERRNO(err, "cannot start %s", spec->program);
    if (!thread_start(&interception->tracer, trace, &launch, err)) {
        close_at(&interception->done);
        return false;
    }
    while (sem_wait(&launch.known) != 0) {
    }
    if (!launch.started)
        intercept_finish(interception);
    return launch.started;
}

int intercept_finish(struct interception *interception)
{
    void *status = NULL;
    pthread_join(interception->tracer, &status);
    close_at(&interception->done);
    return (int)(intptr_t)status;
}
