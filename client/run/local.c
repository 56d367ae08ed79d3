#include "client/run/local.h"

#include "client/cache/peaks.h"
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
                     const struct command *command, struct slot *slot, struct trace *trace,
                     struct run *run, struct error *err)
{
    struct watch watch = {.trace = trace,
                          .links = step->traits.local_only && !step->pass,
                          .lstat_resolves = step_compiles_sources(step),
                          .monitor = &slot->monitor,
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
    slot->may_give_way = false; /* What such code has done cannot be taken back. */
    EACH (output, &step->outputs)
        trace_add(trace, (*output)->path, ACCESS_WRITE);
    return observer_run_wrapper(observer, command, NULL, &slot->monitor, run, err);
}

bool local_accept(const struct executor *executor, const struct run *run,
                  struct step_result *result, struct error *err)
{
    result->outcome = STEP_LOCAL;
    result->printed = (struct printed){run->out, run->err};
    result->status = run->status;
    result->peak_bytes = run->peak_bytes;
    observer_note_failure(executor->observer, run);
    if (result->was_killed && local_was_killed(run))
        return FAIL(err, ERR_FAILED,
                    "%s was killed, probably for want of memory, and again when it ran alone",
                    result->step.tool);
    if (run->status)
        return FAIL(err, ERR_FAILED, "%s failed", result->step.tool);
    /* Not every tool notices a short write, and its output would be shared. */
    return !scratch_is_full(executor->plan->roots.scratch) ||
           FAIL(err, ERR_LIMIT, "%s filled the temporary folder", result->step.tool);
}

struct slot local_slot(const struct executor *executor, const struct step *step)
{
    return (struct slot){.tool = *step->arch
                                     ? arena_printf(executor->plan->arena, "device %s", step->tool)
                                     : step->tool,
                         .peak = peaks_of(executor->peaks, step),
                         .may_give_way = true,
                         .unwanted = executor->unwanted};
}

bool local_was_killed(const struct run *run)
{
    return process_exit_code(run->status) == 128 + SIGKILL ||
           (run->status && driver_says_killed(run->err));
}

bool local_execute(const struct executor *executor, struct slot *slot, struct step_result *result,
                   struct trace **trace, struct error *err)
{
    const struct plan *plan = executor->plan;
    const struct step *step = &result->step;
    struct command command = step->command;
    AUTO(fixed_addresses) addresses = fixed_addresses_begin(
        step->traits.follows_layout && !step->traits.foreign_code && !executor->random_layout);
    result->repeatable = addresses.on && repeatable_command(plan, plan->roots.scratch, &command);

    struct run run;
    for (;; slot_release(slot)) {
        if (!slot->slots && !slot_wait(executor->slots, slot, err))
            return false;
        int64_t start = clock_steady_ms();
        *trace = observer_new_trace(executor->observer);
        bool ran = run_tool(executor->observer, step, &command, slot, *trace, &run, err);
        result->cost_ms = (uint64_t)(clock_steady_ms() - start);
        if (ran && (slot->alone || !local_was_killed(&run)))
            break;
        remove_partial_outputs(plan, step, *trace);
        if (!ran && !slot->gave_way)
            return false;
        slot->alone = result->was_killed |= ran;
    }
    slot_note_peak(slot, run.peak_bytes);
    return local_accept(executor, &run, result, err) &&
           (!result->repeatable ||
            repeatable_tidy(plan->arena, step, plan->roots.scratch, &result->printed, err));
}
