#include "client/run/local.h"

#include "client/cache/result.h"
#include "client/drivers/driver.h"
#include "client/drivers/repeatable.h"
#include "client/observe/hooked.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

/* After a run was cut short. Some compilers write each output as a ".tmp" file first. */
static void remove_partial_outputs(const struct plan *plan, const struct step *step,
                                   const struct trace *trace)
{
    EACH (access, &trace->accesses) {
        const char *path = (*access)->path;
        if (((*access)->how & ACCESS_WRITE) && file_is_replaceable(path) &&
            (plan_is_output(plan, step, path) || result_may_share_side_file(plan, path) ||
             text_ends(path, ".tmp")))
            unlink(path);
    }
}

/* A step that runs code other than the compiler's is not observed, and so not stored. */
static bool run_tool(struct observer *observer, const struct step *step,
                     const struct command *command, struct trace *trace, struct run *run,
                     struct error *err)
{
    struct watch watch = {.trace = trace,
                          .links = step->traits.local_only && !step->pass,
                          .expected = driver_expected_of_step(step)};
    const char *doubt = step->traits.foreign_code;
    bool hooked = step_compiles_sources(step) && step->text->hooked;
    if (!doubt) {
        if ((hooked ? hooked_compile : run_command)(&observer->runner, command, &watch, run, err))
            return true;
        if (err->code != ERR_DENIED)
            return false;
        doubt = arena_strdup(observer->call->arena, err->message);
    }
    trace->doubt = doubt;
    EACH (output, &step->outputs)
        trace_add(trace, (*output)->path, ACCESS_WRITE);
    return observer_run_wrapper(observer, command, NULL, run, err);
}

bool local_accept(const struct executor *executor, const struct run *run,
                  struct step_result *result, struct error *err)
{
    result->outcome = STEP_LOCAL;
    result->printed = (struct printed){run->out, run->err};
    result->status = run->status;
    observer_note_failure(executor->observer, run);
    if (run->status)
        return FAIL(err, ERR_FAILED, "%s failed", result->step.tool);
    /* Not every tool notices a short write, and its output would be shared. */
    return !scratch_is_full(executor->plan->roots.scratch) ||
           FAIL(err, ERR_LIMIT, "%s filled the temporary folder", result->step.tool);
}

bool local_execute(const struct executor *executor, struct step_result *result, struct trace *trace,
                   struct error *err)
{
    const struct plan *plan = executor->plan;
    const struct step *step = &result->step;
    struct command command = step->split ? step->split->front : step->command;
    AUTO(fixed_addresses) addresses = fixed_addresses_begin(
        step->traits.follows_layout && !step->traits.foreign_code && !executor->random_layout);
    result->repeatable = addresses.on && repeatable_command(plan, plan->roots.scratch, &command);

    struct run run;
    int64_t start = clock_steady_ms();
    if (!run_tool(executor->observer, step, &command, trace, &run, err)) {
        remove_partial_outputs(plan, step, trace);
        return false;
    }
    result->cost_ms = (uint64_t)(clock_steady_ms() - start);
    return local_accept(executor, &run, result, err) &&
           (!result->repeatable ||
            repeatable_tidy(plan->arena, step, plan->roots.scratch, &result->printed, err));
}
