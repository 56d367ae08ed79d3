#include "client/run/step.h"

#include "client/cache/step_entry.h"
#include "client/cache/verify.h"
#include "client/keys/step_key.h"
#include "client/plan/bind.h"
#include "client/remote/execute.h"
#include "client/run/local.h"
#include "client/run/pass.h"
#include "common/clock.h"
#include "common/file.h"

bool step_link_inputs(const struct step *step, struct error *err)
{
    EACH (input, &step->inputs)
        if ((*input)->same && !file_exists((*input)->path) &&
            link((*input)->same->path, (*input)->path) != 0 &&
            symlink((*input)->same->path, (*input)->path) != 0)
            return FAIL_ERRNO(err, "cannot create %s", (*input)->path);
    return true;
}

/* The passes that made a generated source have had the same search path. If they were silent, it
 * draws no warning, and the text shows all that it does. */
static bool is_search_shown(const struct step *step, const struct observations *observations)
{
    bool shown = step->pass->generated != NULL;
    EACH (text, observations)
        shown = shown && !(*text)->pass->wrapped && !(*text)->printed.err.size;
    return shown;
}

/* Gives the step's copy its text, and all that follows from that. */
static bool complete(const struct executor *executor, const struct observations *observations,
                     struct step *step, struct error *err)
{
    step->text = observations_of(observations, step->pass);
    if (step->text && step->pass->generated && !pass_run(executor, step->text, err))
        return false;
    if (step->hooks.complete)
        step->hooks.complete(executor->plan, observations, step);
    if (!step->text)
        return true;
    if (!bind_text(executor->plan->arena, step, err))
        return false;
    step->traits.search_is_shown = is_search_shown(step, observations);
    /* Such an option may record the source's path, and with it the scratch folder's random name. */
    step->traits.varies |= step->pass->generated && (step->binds & BIND_VERBATIM);
    /* A worker has its own clock, and its copies of the sources have other times. */
    step->traits.local_only |=
        step_compiles_sources(step) && (step->text->dated || (step->binds & BIND_TIMES));
    return true;
}

static bool wants_worker(const struct executor *executor, const struct lookup *lookup,
                         struct slot *slot)
{
    const struct settings *settings = &executor->plan->call->settings;
    if (lookup->step->traits.local_only || lookup->step->traits.foreign_code)
        return false;
    if (settings->require == REQUIRE_WORKER)
        return true;
    /* Verification asks this machine, since a worker would answer from the cache. */
    return !lookup->expected && (settings->exec == EXEC_REMOTE ||
                                 (settings->exec == EXEC_AUTO && !slot_try(executor->slots, slot)));
}

static bool execute(const struct executor *executor, const struct lookup *lookup,
                    struct step_result *result, struct trace **trace, struct error *err)
{
    const struct step *step = &result->step;
    AUTO(slot) slot = local_slot(executor, step);
    if (wants_worker(executor, lookup, &slot)) {
        struct error problem = {0};
        if (remote_execute(lookup, executor->observer, executor->launcher, slot.peak, result, trace,
                           &problem))
            return true;
        if (problem.code == ERR_CANCELLED)
            return FAIL(err, ERR_CANCELLED, "interrupted");
        result->remote_failure =
            arena_printf(executor->plan->arena, "%s ran locally: %s", step->tool, problem.message);
    }
    return local_execute(executor, &slot, result, trace, err);
}

/* The key describes the sources only if they are still those that the pass read. */
static bool restore(struct lookup *lookup, struct step_result *result)
{
    Local__Entry *entry = lookup_find(lookup);
    return entry &&
           !(step_compiles_sources(lookup->step) &&
             trace_changed(lookup->step->text->trace, NULL)) &&
           step_restore(lookup, entry, result);
}

static bool make(const struct executor *executor, const struct step_results *earlier,
                 struct lookup *lookup, struct cutoff *cutoff, struct step_result *result,
                 struct error *err)
{
    const struct plan *plan = executor->plan;
    const struct step *step = &result->step;
    EACH (input, &step->inputs) {
        const struct step_result *producer = step_results_of(earlier, (*input)->producer);
        if (producer)
            ancestry_add(plan->arena, &result->ancestry, producer->ancestry.items,
                         producer->ancestry.count);
    }
    struct trace *trace = NULL;
    if (!cutoff_try(executor, cutoff, result, &trace)) {
        if (cutoff->speculation.started
                ? !speculation_finish(&cutoff->speculation, result, &trace, err)
                : !execute(executor, lookup, result, &trace, err))
            return false;
        cutoff_note_run(executor, cutoff, result, trace);
    }
    return (!step->hooks.normalise || step->hooks.normalise(plan, step, err)) &&
           step_store(lookup, trace, result, err) && verify_follow(lookup, result, err);
}

static bool obtain(const struct executor *executor, const struct step_results *earlier,
                   struct cutoff *cutoff, struct step_result *result, struct error *err)
{
    struct lookup lookup = {executor->plan, &result->step, executor->daemon,
                            .verifies = executor->verifies};
    if (!step_key(executor->plan, &result->step, &lookup.key, err) ||
        (!restore(&lookup, result) && !make(executor, earlier, &lookup, cutoff, result, err)))
        return false;
    step_result_add_lookup(result, &lookup);
    result->done_ms = clock_steady_ms();
    return true;
}

bool step_run(const struct executor *executor, const struct observations *observations,
              const struct step_results *earlier, struct cutoff *cutoff, struct step_result *result,
              struct error *err)
{
    struct step *step = &result->step;
    bool repeat = false;
    if (!step_link_inputs(step, err) || !complete(executor, observations, step, err))
        return false;
    result->ready_ms = clock_steady_ms();
    if (!obtain(executor, earlier, cutoff, result, err) ||
        (step->hooks.retry && !step->hooks.retry(executor->plan, step, &repeat, err)))
        return false;
    if (!repeat)
        return true;

    struct step_result first = *result;
    if (!obtain(executor, earlier, cutoff, result, err))
        return false;
    result->cost_ms += first.cost_ms;
    if (first.outcome > result->outcome)
        result->outcome = first.outcome;
    return true;
}
