#include "client/run/host_wrapper.h"

#include "client/drivers/driver.h"
#include "client/run/local.h"
#include "client/run/pass.h"
#include "client/run/step.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct starting {
    const struct executor *executor;
    const struct observations *observations;
    const struct step_results *earlier;
    const struct step *wrapper;
    struct step_results *started;
};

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
static bool has_same_surroundings(const struct plan *plan, const struct execution *execution,
                                  int errors)
{
    const struct call *call = plan->call;
    return text_equal(execution->directory, call->cwd) &&
           text_equal(call_spelling(call, &execution->command.env), call->pwd) &&
           isatty(errors) == call->terminal.present &&
           text_equal(umask_of(plan->arena, arena_printf(plan->arena, "%d", execution->pid)),
                      umask_of(plan->arena, "self"));
}

/* Runs the passes and steps that `plan` has beyond the call's own, one after another. */
static bool run_added(const struct starting *starting, const struct plan *plan,
                      struct printed *printed)
{
    const struct plan *own = starting->executor->plan;
    struct executor executor = *starting->executor;
    struct observations observations = {0};
    struct step_results all = {0};
    struct error err = {0};
    executor.plan = plan;
    EACH (text, starting->observations)
        PUSH(plan->arena, &observations, *text);
    EACH (result, starting->earlier)
        PUSH(plan->arena, &all, *result);

    for (size_t i = own->passes.count; i < plan->passes.count; i++) {
        struct preprocessed *text =
            observations_add(plan->arena, &observations, plan->passes.items[i]);
        if (!text->pass->generated && !pass_run(&executor, text, &err))
            return false;
    }
    for (size_t i = own->steps.count; i < plan->steps.count; i++)
        if (!step_run(&executor, &observations, &all, &(struct cutoff){0},
                      step_results_add(plan->arena, &all, plan->steps.items[i]), &err))
            return false;
    for (size_t i = starting->earlier->count; i < all.count; i++)
        PUSH(plan->arena, starting->started, all.items[i]);

    struct plan added = *plan;
    added.transcript.items += own->transcript.count;
    added.transcript.count -= own->transcript.count;
    *printed = step_results_printed(&added, &observations, &all);
    return true;
}

static enum interception_answer cache_compile(void *context, struct execution *execution)
{
    const struct starting *starting = context;
    const struct plan *plan = starting->executor->plan;
    struct planner *planner = starting->executor->planner;
    if (!driver_for(plan->arena, execution->path))
        return INTERCEPT_FOLLOW;
    AUTO_CLOSE int out = open_stream(plan->arena, execution->pid, STDOUT_FILENO);
    AUTO_CLOSE int errors = open_stream(plan->arena, execution->pid, STDERR_FILENO);
    if (out < 0 || errors < 0 ||
        !strings_have(&execution->command.argv, starting->wrapper->source) ||
        !has_same_surroundings(plan, execution, errors))
        return INTERCEPT_RELEASE;

    snapshot_forget(plan->snapshot); /* The compiler finds the files as the wrapper left them. */
    struct command command = observer_command(planner->observer, execution->command);
    struct printed printed;
    struct error err = {0};
    bool done = starting->wrapper->hooks.plan_started(planner, starting->wrapper, &command, &err) &&
                run_added(starting, &planner->plan, &printed);
    planner->plan = *plan;
    if (!done)
        return INTERCEPT_RELEASE;
    (void)!fd_write_all(out, printed.out, NULL);
    (void)!fd_write_all(errors, printed.err, NULL);
    return INTERCEPT_SUCCEED;
}

bool host_wrapper_run(const struct executor *executor, const struct observations *observations,
                      const struct step_results *earlier, struct step_result *result,
                      struct step_results *started, struct error *err)
{
    struct arena *arena = executor->plan->arena;
    const struct step *wrapper = result->planned;
    struct starting starting = {executor, observations, earlier, wrapper, started};
    struct interception interception = {arena, cache_compile, .context = &starting};
    struct run run;
    int64_t start = clock_steady_ms();
    if (!step_link_inputs(wrapper, err) ||
        !observer_run_wrapper(executor->observer, &wrapper->command, &interception, NULL, &run,
                              err) ||
        !local_accept(executor, &run, result, err)) {
        started->count = 0;
        return false;
    }
    result->ready_ms = start;
    result->done_ms = clock_steady_ms();
    result->cost_ms = (uint64_t)(result->done_ms - start);
    if (started->count) {
        started->items[0]->planned = wrapper;
        started->items[0]->printed = result->printed;
    } else {
        result->unstorable = arena_printf(arena, "%s ran no compile that Cubby can follow",
                                          wrapper->command.program);
    }
    return true;
}
