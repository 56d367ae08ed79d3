/* Observation by ptrace, where seccomp is refused. It stops at every system call, so it is slower.
 * A tracee belongs to one thread, so a thread of its own starts the process and waits for stops. */
#include "client/observe/kernel.h"
#include "client/observe/memory.h"
#include "client/observe/method.h"
#include "client/observe/registers.h"
#include "client/observe/stamp.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

struct launch {
    struct watched *watched;
    struct error *err;
    bool started;
    sem_t known;
};

/* A thread that is inside a query. */
struct asker {
    pid_t pid;
    struct query query;
};

struct askers {
    struct asker *items;
    size_t count, capacity;
    bool has_proc; /* /proc shows their descriptors. */
};

static bool trace_me(void *context)
{
    (void)context;
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        _exit(127);
    return kill(getpid(), SIGSTOP) == 0;
}

static bool attach(struct watched *watched, struct error *err)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
    struct process_spec spec = watched->spec;
    spec.prepare = trace_me;
    pid_t pid = 0;
    if (!process_start(&spec, &pid, err))
        return false;
    watched->watch->first = pid;
    struct syscall_stop call;
    if (WIFSTOPPED(process_wait(pid))) {
        if (ptrace(PTRACE_SETOPTIONS, pid, NULL, options) == 0 &&
            registers_read_syscall(pid, &call) && ptrace(PTRACE_SYSCALL, pid, NULL, NULL) == 0)
            return true;
        kill(pid, SIGKILL);
        process_wait(pid);
    }
    return FAIL(err, ERR_DENIED, "ptrace is refused");
}

static struct query take_query(struct askers *askers, pid_t pid)
{
    EACH (asker, askers)
        if (asker->pid == pid) {
            struct query query = asker->query;
            *asker = askers->items[--askers->count];
            return query;
        }
    return (struct query){.kind = QUERY_NONE};
}

static bool read_answer(pid_t pid, const struct query *query, struct answer *answer)
{
    AUTO(arena) arena = {0};
    if (query->kind == QUERY_OPEN && answer->result >= 0)
        return status_read(AT_FDCWD, arena_printf(&arena, "/proc/%d/fd/%ld", pid, answer->result),
                           0, &answer->status);
    return memory_read(pid, query->buffer, answer->target,
                       query_answer_size(query, answer->result));
}

static void on_entry(struct watch *watch, struct askers *askers, pid_t pid,
                     const struct syscall_stop *call)
{
    const struct query *query = &watch->query;
    if (!watch_syscall(watch, pid, call->architecture, call->number, call->args) ||
        query->kind == QUERY_NONE)
        return;
    if (query->kind == QUERY_OTHER || (query->kind == QUERY_EXECUTE && query->starts) ||
        (query->kind == QUERY_OPEN && !askers->has_proc))
        routes_pin(&watch->routes, watch->trace, query);
    if (query->kind != QUERY_OTHER)
        PUSH(watch->trace->snapshot->arena, askers, (struct asker){pid, *query});
}

static void on_return(struct watch *watch, const struct askers *askers, pid_t pid,
                      const struct query *query, long result)
{
    if (query->kind == QUERY_NONE ||
        (query->kind == QUERY_OPEN && result >= 0 && !askers->has_proc))
        return;
    struct answer answer;
    answer.result = result;
    if (read_answer(pid, query, &answer))
        query_confirm(watch->trace->snapshot, query, &answer);
    else
        snapshot_doubt(watch->trace->snapshot, query->seen);
}

/* Returns the signal to pass on. */
static long on_stop(struct watch *watch, struct askers *askers, pid_t pid, int status)
{
    int signal = WSTOPSIG(status);
    if (signal != (SIGTRAP | 0x80))
        return status >> 16 || signal == SIGSTOP ? 0 : signal; /* An event, or a new tracee. */
    struct query query = take_query(askers, pid);
    struct syscall_stop call;
    if (!registers_read_syscall(pid, &call)) {
        if (errno != ESRCH) /* Then it has been killed, and its call does nothing. */
            watch->trace->doubt = "a system call of a tool cannot be read";
    } else if (call.entering) {
        on_entry(watch, askers, pid, &call);
    } else {
        on_return(watch, askers, pid, &query, call.result);
    }
    return 0;
}

static void *tracer(void *context)
{
    struct launch *launch = context;
    struct watched *watched = launch->watched;
    struct watch *watch = watched->watch;
    bool started = launch->started = attach(watched, launch->err);
    sem_post(&launch->known);

    struct askers askers = {.has_proc = method_has_own_proc()};
    for (int status = 0; started;) {
        pid_t pid = wait4(-1, &status, __WALL | __WNOTHREAD, &watched->usage);
        if (pid > 0 && WIFSTOPPED(status)) {
            ptrace(PTRACE_SYSCALL, pid, NULL, on_stop(watch, &askers, pid, status));
        } else if (pid == watch->first || (pid < 0 && errno != EINTR)) {
            watched->status = status;
            /* Tracees that remain are let go when this thread ends. */
            while ((pid = waitpid(-1, &status, __WALL | __WNOTHREAD | WNOHANG)) > 0 &&
                   !WIFSTOPPED(status)) {
            }
            if (pid >= 0)
                watch->trace->doubt = "a tool left a process running";
            break;
        }
    }
    eventfd_write(watched->done, 1);
    return NULL;
}

static void finish(struct watched *watched)
{
    pthread_join(watched->tracer, NULL);
    close_at(&watched->done);
}

static bool start(struct watched *watched, struct error *err)
{
    struct launch launch = {.watched = watched, .err = err};
    sem_init(&launch.known, 0, 0);
    watched->done = eventfd(0, EFD_CLOEXEC);
    if (watched->done < 0 ||
        (errno = pthread_create(&watched->tracer, NULL, tracer, &launch)) != 0) {
        close_at(&watched->done);
        return FAIL_ERRNO(err, "cannot start a thread");
    }
    while (sem_wait(&launch.known) != 0) {
    }
    if (!launch.started)
        finish(watched);
    return launch.started;
}

const struct method method_ptrace = {"ptrace", start, NULL, finish};
