#include "client/commands/compile.h"

#include "client/explain/call_log.h"
#include "client/explain/hint.h"
#include "client/run/cleanup.h"
#include "client/run/project_file.h"
#include "client/run/wrapper.h"
#include "common/clock.h"
#include "common/file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int become(const struct command *command)
{
    execvpe(command->program, (char *const *)command->argv.items,
            (char *const *)command->env.items);
    int cause = errno;
    fprintf(stderr, "cubby: cannot run %s: %s\n", command->program, strerror(cause));
    return cause == ENOENT ? 127 : 126;
}

/* The one mutable global, because a signal handler has no other way to its data. */
static struct call *crashing_call;

static void on_crash(int signal_number)
{
    (void)signal_number;
    static const char message[] = "cubby: internal error; running the compiler directly\n";
    const struct command *command = &crashing_call->command;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    cleanup_dismiss(crashing_call);
    sigprocmask(SIG_SETMASK, &crashing_call->cancel.before, NULL);
    execve(command->program, (char *const *)command->argv.items, (char *const *)command->env.items);
    _exit(127);
}

/* A sanitizer's own report is worth more than a build that goes on. */
static void survive_crashes(struct call *call)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT};
    crashing_call = call;
    for (size_t i = 0; i < COUNT(crashes) && !CUBBY_SANITIZED; i++)
        sigaction(crashes[i],
                  &(struct sigaction){.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND}, NULL);
}

/* What a compiler does when it cannot print is its own affair: clang fails, and gcc does not. */
static bool print(struct printed printed, struct error *err)
{
    return (fd_write_all(STDOUT_FILENO, printed.out, NULL) &&
            fd_write_all(STDERR_FILENO, printed.err, NULL)) ||
           DECLINE(err, CAUSE_STREAM, "its messages cannot be written");
}

/* Returns the wait status, or -1 if the original command is still to run. */
static int through_cache(struct call *call, const char **hint, bool *planned)
{
    int64_t started_ms = clock_steady_ms();
    AUTO(daemon) daemon = {.call = call, .may_start = true};
    AUTO(observer) observer;
    AUTO(planner) planner;
    observer_start(&observer, call);
    planner_start(&planner, &observer, &daemon);

    struct compilation done = {.status = -1};
    struct error err = {0};
    bool compiled = call->settings.disable
                        ? DECLINE(&err, CAUSE_DISABLED, "the setting 'disable' is on")
                        : compile(&planner, NULL, &done, &err) && print(done.printed, &err);
    *planned = planner.scratch.path != NULL;
    if (compiled) {
        struct explanation why = explain_compile(&planner, &done);
        call_log_add(&planner, &done, &why, started_ms);
        return 0;
    }

    int status = done.status;
    if (err.detail == CAUSE_WRAPPER) {
        daemon_release(&daemon);
        if (wrapper_run(call, &status, &err))
            return status;
    } else if (status >= 0 && !print(done.printed, &err)) {
        status = -1;
    }
    struct explanation why = explain_bypass(&daemon, &err);
    call_log_add(&planner, &(struct compilation){.outcome = OUTCOME_BYPASS}, &why, started_ms);
    if (why.cause == CAUSE_COMPILE_ERROR && call->terminal.present)
        *hint = hint_for_messages(call->arena, call->command.argv.items[0], observer.complaint);
    return status;
}

/* Runs the original command as a child, so that a line can follow its messages. */
static int run_before_hint(const struct command *command)
{
    struct process_spec spec = {.program = command->program,
                                .argv = command->argv.items,
                                .env = command->env.items,
                                .stdio = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}};
    pid_t pid = 0;
    return process_start(&spec, &pid, NULL) ? process_wait(pid) : -1;
}

int command_compile(struct call *call, const char *const *argv)
{
    struct error err = {0};
    if (!call_set_command(call, argv, &err)) {
        const char *hint = call->terminal.present
                               ? hint_for_messages(call->arena, argv[0], bytes_of(err.message))
                               : NULL;
        fprintf(stderr, "cubby: %s\n", err.message);
        if (hint)
            fprintf(stderr, "cubby: %s\n", hint);
        return err.code == ERR_NOT_FOUND ? 127 : 126;
    }
    if (env_get(&call->command.env, NESTED_VARIABLE))
        return become(&call->command);
    project_file_apply(call, &call->command.argv);
    settings_complain(&call->settings);

    signal(SIGCHLD, SIG_DFL); /* If it is ignored, children cannot be waited for. */
    cancel_start(&call->cancel);
    survive_crashes(call);
    const char *hint = NULL;
    bool planned = false;
    int status = through_cache(call, &hint, &planned);
    cancel_release(&call->cancel);

    /* A Cubby behind the compiler's name would only try the same again. */
    struct command original = call->command;
    if (status < 0 && planned)
        original.env = env_with(call->arena, &original.env, NESTED_VARIABLE, "1");
    if (status < 0 && hint)
        status = run_before_hint(&original);
    if (status < 0)
        return become(&original);
    if (status && hint)
        fprintf(stderr, "cubby: %s\n", hint);
    if (WIFSIGNALED(status))
        raise(WTERMSIG(status));
    return process_exit_code(status);
}
