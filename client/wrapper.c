#include "client/wrapper.h"

#include "client/compile.h"
#include "client/doctor/hint.h"
#include "client/steps/janitor.h"
#include "client/wrapped.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/process.h"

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
    janitor_dismiss(crashing_call);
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

static void print(struct bytes out, struct bytes err)
{
    (void)!fd_write_all(STDOUT_FILENO, out, NULL);
    (void)!fd_write_all(STDERR_FILENO, err, NULL);
}

static void print_transcript(const struct plan *plan)
{
    EACH (printed, &plan->transcript)
        print((*printed)->out, (*printed)->err);
}

static enum cause cause_of(const struct build *build, const struct error *err)
{
    if (err->code == ERR_CANCELLED)
        return CAUSE_INTERRUPTED;
    if (build->declined)
        return build->declined;
    if (build->daemon.lost.code)
        return CAUSE_NO_DAEMON;
    return err->code == ERR_UNSUPPORTED ? CAUSE_STREAM
           : err->code == ERR_DENIED    ? CAUSE_COMPILER
                                        : CAUSE_INTERNAL;
}

/* Returns the wait status, or -1 if the original command is still to run. */
static int through_cache(struct call *call, const char **hint, bool *planned)
{
    AUTO(build) build = {0};
    struct whole whole = {0};
    struct verdict verdict = {.whole = &whole, .started_ms = clock_steady_ms()};
    struct error err = {0};
    build_start(&build, call);
    bool done = call->settings.disable
                    ? DECLINE(&build, CAUSE_DISABLED, &err, "the setting 'disable' is on")
                    : compile(&build, &whole, &verdict, &err);
    if (!done && build.is_wrapper) {
        build.plan = (struct plan){0};
        if (wrapped_run(&build, &err))
            return build.status;
    }
    if (done) {
        print(field_bytes(whole.result.message->out), field_bytes(whole.result.message->err));
    } else {
        verdict = (struct verdict){OUTCOME_BYPASS, cause_of(&build, &err),
                                   .started_ms = verdict.started_ms};
        strings_push(call->arena, &verdict.reasons,
                     verdict.cause == CAUSE_COMPILE_ERROR
                         ? arena_printf(call->arena, "compile error: %s", err.message)
                         : err.message);
        if (build.finished)
            print_transcript(&build.plan);
        if (verdict.cause == CAUSE_COMPILE_ERROR && call->terminal.present)
            *hint = hint_for_messages(call->arena, call->command.argv.items[0], build.complaint);
    }
    verdict_publish(&build, &verdict);
    *planned = build.scratch != NULL;
    return done ? 0 : build.finished ? build.status : -1;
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

int wrapper_main(struct call *call, const char *const *argv)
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
