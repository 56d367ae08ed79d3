#include "client/steps/step.h"

#include "client/cache/verify.h"
#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/keys/step_key.h"
#include "client/keys/tool.h"
#include "client/observe/hooked.h"
#include "client/remote/execute.h"
#include "client/scratch.h"
#include "client/steps/bind.h"
#include "client/steps/effects.h"
#include "client/steps/pass.h"
#include "client/steps/repeatable.h"
#include "client/steps/slots.h"
#include "client/steps/started.h"
#include "client/steps/step_result.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#include <unistd.h>

/* gcc puts its own addresses into dumps and records, and a random number or the time into link-time
 * code and coverage notes. */
static bool has_random_parts(const struct step *step)
{
    const struct strings *argv = &step->command.argv;
    if (text_starts(step->tool, "clang"))
        return false;
    return arguments_find(argv, LIST("-fdump-*", "-fsave-optimization-record", "-f*mem-report*")) ||
           (arguments_find(argv,
                           LIST("-flto", "-flto=*", "--coverage", "-coverage", "-ftest-coverage",
                                "-fprofile-arcs", "-fprofile-generate*")) &&
            !arguments_find(argv, LIST("-frandom-seed=*")));
}

static bool link_inputs(const struct step *step, struct error *err)
{
    EACH (input, &step->inputs)
        if ((*input)->same && !file_exists((*input)->path) &&
            link((*input)->same->path, (*input)->path) != 0 &&
            symlink((*input)->same->path, (*input)->path) != 0)
            return FAIL_ERRNO(err, "cannot create %s", (*input)->path);
    return true;
}

static bool prepare_inputs(struct build *build, struct step *step, struct error *err)
{
    step->varies |= has_random_parts(step);
    if (!step->pass)
        return true;
    if ((step->pass->deferred && !pass_run(build, step->pass, err)) || !bind_text(build, step, err))
        return false;
    /* A worker has its own clock, and its copies of the sources have other times. */
    step->local_only |= step->pass->shadow && (step->pass->dated || (step->binds & BIND_TIMES));
    return true;
}

/* Such code can read the clock or any variable, and no trace would show it. */
static const char *foreign_code(struct arena *arena, const struct step *step)
{
    EACH (tool, &step->tools)
        if ((*tool)->script)
            return arena_printf(arena, "%s is a script", (*tool)->path);
    return step->loads_plugin ? "the compiler loads a plugin" : NULL;
}

/* After a run was cut short. clang writes each output as a ".tmp" file first. */
static void remove_partial_outputs(const struct build *build, const struct step *step,
                                   const struct trace *trace)
{
    EACH (access, &trace->accesses) {
        const char *path = (*access)->path;
        if (((*access)->how & ACCESS_WRITE) && result_can_replace(path) &&
            (effects_is_output(build, step, path) || result_may_share_side_file(build, path) ||
             text_ends(path, ".tmp")))
            unlink(path);
    }
}

/* A step that runs code other than the compiler's is not observed, and so not stored. */
static bool run_tool(struct build *build, const struct step *step, struct trace *trace,
                     struct run *run, struct error *err)
{
    struct watch watch = {.trace = trace,
                          .links = step->local_only && !step->pass,
                          .expected = driver_expected_of_step(step)};
    const char *doubt = foreign_code(build->arena, step);
    bool hooked = step->pass && step->pass->shadow && step->pass->hooked;
    if (!doubt) {
        if ((hooked ? hooked_compile : run_command)(&build->runner, &step->command, &watch, run,
                                                    err))
            return true;
        if (err->code != ERR_DENIED)
            return false;
        doubt = arena_strdup(build->arena, err->message);
    }
    trace->doubt = doubt;
    EACH (output, &step->outputs)
        trace_add(trace, (*output)->path, ACCESS_WRITE);
    return build_run_wrapper(build, &step->command, NULL, run, err);
}

static bool run_here(struct build *build, struct step *step, struct slot *slot,
                     struct trace **trace, struct error *err)
{
    *trace = build_new_trace(build);
    struct run run;
    if (!slot->slots && !slot_wait(build->slots, slot, err))
        return false;
    __attribute__((unused)) AUTO(repeatable_run) prepared = repeatable_run_begin(build, step);
    int64_t start = clock_steady_ms();
    if (!run_tool(build, step, *trace, &run, err)) {
        remove_partial_outputs(build, step, *trace);
        return false;
    }
    step->outcome = STEP_LOCAL;
    step->cost_ms = (uint64_t)(clock_steady_ms() - start);
    step->printed = (struct printed){run.out, run.err};
    step->status = run.status;
    build_note_failure(build, &run);
    if (run.status)
        return FAIL(err, ERR_FAILED, "%s failed", step->tool);
    /* Not every tool notices a short write, and its output would be shared. */
    return !scratch_is_full(build->scratch) ||
           FAIL(err, ERR_LIMIT, "%s filled the temporary folder", step->tool);
}

static bool execute(struct build *build, struct step *step, const struct lookup *lookup,
                    struct trace **trace, struct error *err)
{
    const struct settings *settings = &build->call->settings;
    AUTO(slot) slot = {0};
    /* Verification asks this machine, since a worker would answer from the cache. */
    bool wants_worker =
        settings->require == REQUIRE_WORKER ||
        (!lookup->expected && (settings->exec == EXEC_REMOTE ||
                               (settings->exec == EXEC_AUTO && !slot_try(build->slots, &slot))));
    if (wants_worker && !step->local_only && !foreign_code(build->arena, step)) {
        struct error problem = {0};
        if (remote_execute(build, step, &lookup->met, trace, &problem))
            return true;
        if (problem.code == ERR_CANCELLED)
            return FAIL(err, ERR_CANCELLED, "interrupted");
        pthread_mutex_lock(&build->lock);
        build->remote_failure =
            arena_printf(build->arena, "%s ran locally: %s", step->tool, problem.message);
        pthread_mutex_unlock(&build->lock);
    }
    return run_here(build, step, &slot, trace, err);
}

static bool obtain(struct build *build, struct step *step, struct error *err)
{
    struct lookup lookup = {.build = build, .step = step};
    if (!step_key(build, step, &lookup.key, err))
        return false;
    Local__Entry *entry = lookup_find(&lookup);
    /* The key describes the sources only if they are still those that the pass read. */
    bool fresh =
        entry && (!step->pass || !step->pass->shadow || !trace_changed(step->pass->trace, NULL));
    if (!fresh || !step_restore(build, step, entry)) {
        struct trace *trace = NULL;
        EACH (input, &step->inputs) {
            const struct step *producer = (*input)->producer;
            if (producer)
                ancestry_add(build->arena, &step->ancestry, producer->ancestry.items,
                             producer->ancestry.count);
        }
        if (!execute(build, step, &lookup, &trace, err) || !repeatable_tidy(build, step, err) ||
            (step->polish && !step->polish(build, step, err)) ||
            !step_record(&lookup, step, trace, err) || !verify_follow(&lookup, step, err))
            return false;
    }
    step->key = lookup.key;
    ancestry_add(build->arena, &step->ancestry, lookup.ancestry.items, lookup.ancestry.count);
    return true;
}

bool step_run(struct build *build, struct step *step, struct error *err)
{
    bool repeat = false;
    if (!link_inputs(step, err))
        return false;
    if (step->plan_started)
        return started_run_step(build, step, err);
    if (!prepare_inputs(build, step, err) || !obtain(build, step, err) ||
        (step->again && !step->again(build, step, &repeat, err)))
        return false;
    if (!repeat)
        return true;
    struct step first = *step;
    if (!obtain(build, step, err))
        return false;
    step->cost_ms += first.cost_ms;
    if (first.outcome > step->outcome)
        step->outcome = first.outcome;
    return true;
}
