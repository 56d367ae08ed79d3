#include "client/steps/started.h"

#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/steps/pass.h"
#include "client/steps/step.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct starting {
    struct build *build;
    struct pass *pass; /* One of these two. */
    struct step *step;
    size_t cached; /* Compiles. */
};

static enum interception_answer note_compiler(void *context, struct execution *execution)
{
    struct starting *starting = context;
    if (!driver_for(starting->build->arena, execution->path))
        return INTERCEPT_FOLLOW;
    if (text_equal(execution->directory, starting->build->call->cwd) &&
        strings_have(&execution->command.argv, starting->pass->text))
        starting->pass->started = execution->command;
    return INTERCEPT_RELEASE;
}

bool started_run_pass(struct build *build, struct pass *pass, struct run *run, struct error *err)
{
    struct starting starting = {build, .pass = pass};
    struct interception interception = {build->arena, note_compiler, .context = &starting};
    return build_run_wrapper(build, &pass->command, &interception, run, err);
}

static const char *umask_of(struct arena *arena, const char *process)
{
    AUTO(buf) status = {0};
    const char *line = file_read(arena_printf(arena, "/proc/%s/status", process), &status, NULL)
                           ? strstr(status.data, "\nUmask:")
                           : NULL;
    return line ? arena_copy(arena, line + 1, strcspn(line + 1, "\n")) : process;
}

/* A plain file would not do: opened again, it has a position of its own. */
static int open_stream(struct arena *arena, pid_t pid, int number)
{
    const char *path = arena_printf(arena, "/proc/%d/fd/%d", pid, number);
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode)
               ? open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC)
               : -1;
}

/* Whether this process can do the compile just as that one would. */
static bool has_same_surroundings(const struct build *build, const struct execution *execution,
                                  int errors)
{
    const struct call *call = build->call;
    return text_equal(execution->directory, call->cwd) &&
           text_equal(call_spelling(call, &execution->command.env), call->pwd) &&
           isatty(errors) == call->terminal.present &&
           text_equal(umask_of(build->arena, arena_printf(build->arena, "%d", execution->pid)),
                      umask_of(build->arena, "self"));
}

static bool run_added(struct build *build, const struct plan *before)
{
    const struct plan *plan = &build->plan;
    struct error err = {0};
    for (size_t i = before->passes.count; i < plan->passes.count; i++)
        if (!plan->passes.items[i]->deferred && !pass_run(build, plan->passes.items[i], &err))
            return false;
    for (size_t i = before->steps.count; i < plan->steps.count; i++)
        if (!step_run(build, plan->steps.items[i], &err))
            return false;
    return true;
}

static enum interception_answer cache_compile(void *context, struct execution *execution)
{
    struct starting *starting = context;
    struct build *build = starting->build;
    if (!driver_for(build->arena, execution->path))
        return INTERCEPT_FOLLOW;
    AUTO_CLOSE int out = open_stream(build->arena, execution->pid, STDOUT_FILENO);
    AUTO_CLOSE int errors = open_stream(build->arena, execution->pid, STDERR_FILENO);
    if (out < 0 || errors < 0 || !strings_have(&execution->command.argv, starting->step->source) ||
        !has_same_surroundings(build, execution, errors))
        return INTERCEPT_RELEASE;

    snapshot_forget(&build->snapshot); /* The compiler finds the files as the wrapper left them. */
    struct command command = build_command(build, execution->command);
    struct plan before = build->plan, *plan = &build->plan;
    struct error err = {0};
    bool done = starting->step->plan_started(build, starting->step, &command, &err) &&
                run_added(build, &before);
    for (size_t i = before.transcript.count; done && i < plan->transcript.count; i++) {
        (void)!fd_write_all(out, plan->transcript.items[i]->out, NULL);
        (void)!fd_write_all(errors, plan->transcript.items[i]->err, NULL);
    }
    if (done)
        before.steps = plan->steps;
    *plan = before;
    starting->cached += done;
    return done ? INTERCEPT_SUCCEED : INTERCEPT_RELEASE;
}

bool started_run_step(struct build *build, struct step *step, struct error *err)
{
    struct starting starting = {build, .step = step};
    struct interception interception = {build->arena, cache_compile, .context = &starting};
    struct plan *plan = &build->plan;
    struct run run;
    int64_t start = clock_steady_ms();
    if (!build_run_wrapper(build, &step->command, &interception, &run, err))
        return false;
    step->outcome = STEP_LOCAL;
    step->cost_ms = (uint64_t)(clock_steady_ms() - start);
    step->printed = (struct printed){run.out, run.err};
    build_note_failure(build, &run);
    if (run.status)
        return FAIL(err, ERR_FAILED, "%s failed", step->tool);
    if (!starting.cached) {
        build_unstorable(build,
                         arena_printf(build->arena, "%s ran no compile that Cubby can follow",
                                      step->command.program));
        return true;
    }
    size_t kept = 0;
    EACH (other, &plan->steps)
        if (*other != step)
            plan->steps.items[kept++] = *other;
    plan->steps.count = kept;
    return true;
}
