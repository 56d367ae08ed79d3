#include "client/commands/compile.h"

#include "client/commands/original.h"
#include "client/explain/call_log.h"
#include "client/explain/explain.h"
#include "client/explain/hint.h"
#include "client/run/cleanup.h"
#include "client/run/project_file.h"
#include "client/run/wrapper.h"
#include "common/clock.h"
#include "common/file.h"

#include <stdio.h>
#include <unistd.h>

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

/* What the cache has left of a call. */
struct remainder {
    int status; /* As from wait(), or -1 if the original command is still to run. */
    bool is_logged;
    bool planned;
    const char *hint;
};

/* When this returns, the scratch folder is gone and nothing is observed. */
static struct remainder through_cache(struct daemon *daemon, struct call_end *end)
{
    struct call *call = daemon->call;
    AUTO(observer) observer;
    AUTO(planner) planner;
    observer_start(&observer, call);
    planner_start(&planner, &observer, daemon);

    struct compilation done = {.status = -1};
    struct error err = {0};
    bool compiled = call->settings.disable
                        ? DECLINE(&err, CAUSE_DISABLED, "the setting 'disable' is on")
                        : compile(&planner, NULL, &done, &err) && print(done.printed, &err);
    end->toolchain = planner.plan.fingerprint;
    if (compiled) {
        end->why = explain_compile(&planner, &done);
        call_log_add(daemon, &done, end);
        return (struct remainder){.is_logged = true};
    }

    struct remainder left = {done.status, .planned = planner.scratch.path != NULL};
    if (err.detail == CAUSE_WRAPPER) {
        daemon_release(daemon);
        left.is_logged = wrapper_run(call, &left.status, &err);
    } else if (left.status >= 0 && !print(done.printed, &err)) {
        left.status = -1;
    }
    end->why = explain_bypass(daemon, &err);
    if (end->why.cause == CAUSE_COMPILE_ERROR && call->terminal.present)
        left.hint = hint_for_messages(call->arena, call->command.argv.items[0], observer.complaint);
    return left;
}

/* A Cubby behind the compiler's name would only try the same again. */
static struct command original_of(const struct call *call, const struct remainder *left)
{
    struct command original = call->command;
    if (left->planned)
        original.env = env_with(call->arena, &original.env, NESTED_VARIABLE, "1");
    return original;
}

static struct remainder run_and_log(struct call *call)
{
    AUTO(daemon) daemon = {.call = call, .may_start = true, .finds_build = true};
    struct call_end end = {.started_ns = clock_steady_ns()};
    struct remainder left = through_cache(&daemon, &end);
    if (left.status < 0) {
        struct command original = original_of(call, &left);
        daemon_release(&daemon); /* A link may take longer than the daemon stays. */
        left.status = original_run(&original, &call->cancel, &end.peak_bytes);
    }
    if (!left.is_logged)
        call_log_add(&daemon, &(struct compilation){.outcome = CALL_BYPASS}, &end);
    return left;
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
        return original_become(&call->command);
    project_file_apply(call, &call->command.argv);
    settings_complain(&call->settings);

    if (call->settings.disable && !call->settings.log)
        return original_become(&call->command);

    signal(SIGCHLD, SIG_DFL); /* If it is ignored, children cannot be waited for. */
    cancel_start(&call->cancel);
    survive_crashes(call);
    struct remainder left = run_and_log(call);
    cancel_release(&call->cancel);
    if (left.status < 0) {
        struct command original = original_of(call, &left);
        return original_become(&original);
    }
    if (left.status && left.hint)
        fprintf(stderr, "cubby: %s\n", left.hint);
    return original_end_like(left.status);
}
