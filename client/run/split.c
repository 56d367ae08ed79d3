#include "client/run/split.h"

#include "client/base/cause.h"
#include "client/cache/effects.h"
#include "client/cache/result.h"
#include "client/drivers/variables.h"
#include "client/run/local.h"
#include "common/clock.h"
#include "common/file.h"

static bool key_of(const struct plan *plan, const struct step *step, struct digest *digest,
                   struct error *err)
{
    AUTO(buf) between = {0};
    if (!file_read(step->split->between, &between, err))
        return false;
    struct strings variables = variables_select(plan->arena, &step->command.env, VARIABLES_CODE);
    struct key key;
    key_start(&key, "device back end");
    key_add_number(&key, "check", plan->call->settings.check);
    EACH (tool, &step->tools)
        key_add_digest(&key, "tool", &(*tool)->digest);
    key_add_list(&key, "argument", &step->split->back_options);
    key_add_list(&key, "variable", &variables);
    key_add(&key, "bitcode", buf_bytes(&between));
    *digest = key_finish(&key);
    return true;
}

/* `contained` says that the run touched no file beyond those that `known` accounts for. */
static bool run_part(const struct executor *executor, const struct step *known, struct run *run,
                     bool *contained, struct error *err)
{
    const struct plan *plan = executor->plan;
    AUTO(slot) slot = {.tool = "back end"};
    struct watch watch = {.trace = observer_new_trace(executor->observer),
                          .lstat_resolves = step_compiles_sources(known),
                          .monitor = &slot.monitor};
    if (!slot_wait(executor->slots, &slot, err) ||
        !run_command(&executor->observer->runner, &known->command, &watch, run, err))
        return false;
    slot_note_peak(&slot, run->peak_bytes);
    struct dependencies further = {0};
    struct strings written = {0};
    effects_add_dependencies(plan, known, watch.trace, &further);
    *contained = !effects_find_side_files(plan, known, watch.trace, &written) && !further.count &&
                 written.count <= (known->depfile != NULL) && !scratch_is_full(plan->roots.scratch);
    return true;
}

/* A back end's messages have lost their place in the source, so only a silent run counts. */
static bool run_back_end(const struct executor *executor, const struct step *step, bool *usable,
                         struct error *err)
{
    struct step back = {.command = step->split->back, .tools = step->tools};
    struct run run;
    if (!run_part(executor, &back, &run, usable, err))
        return false;
    *usable = *usable && !run.status && !run.out.size && !run.err.size;
    return true;
}

/* The step's entry will list the front end's dependencies alone. */
static bool run_whole(const struct executor *executor, struct step_result *result,
                      struct error *err)
{
    struct run run;
    bool contained = false;
    return run_part(executor, &result->step, &run, &contained, err) &&
           local_accept(executor, &run, result, err) &&
           (contained || DECLINE(err, CAUSE_OPTION,
                                 "split_hip is on, and the device compile uses further files"));
}

static bool reuse(struct daemon *daemon, Local__Entry *entry, struct step_result *result)
{
    struct arena *arena = daemon->call->arena;
    struct destination object = {.path = result->step.outputs.items[0]->path};
    struct result stored;
    if (!result_open(arena, entry, NULL, &stored) || entry->n_files != 1 ||
        !result_restore(daemon, &stored, &object, NULL))
        return false;
    result->cost_ms += entry->cost_ms;
    ancestry_add(arena, &result->ancestry, entry->sources, entry->n_sources);
    return true;
}

/* `object` may be NULL. Returns NULL if it cannot be stored. */
static Local__Entry *entry_of(struct daemon *daemon, const char *object, uint64_t cost_ms)
{
    struct arena *arena = daemon->call->arena;
    struct result result = result_new(arena);
    Local__Blob *blob = NULL;
    if (object && !daemon_store_file(daemon, object, &blob, NULL))
        return NULL;
    if (object)
        result_add_output(arena, &result, &(Entry__Result__Output)ENTRY__RESULT__OUTPUT__INIT,
                          blob);
    result.entry->kind = LOCAL__KIND__KIND_LOCAL;
    result.entry->cost_ms = cost_ms;
    result_seal(arena, &result);
    return result.entry;
}

bool split_finish(const struct executor *executor, struct step_result *result,
                  struct split_entry *split, struct error *err)
{
    const struct step *step = &result->step;
    if (!key_of(executor->plan, step, &split->key, err))
        return false;
    Local__Entry *known = daemon_get(executor->daemon, &split->key, false);
    bool silent = known && known->n_files, made = false;
    if (silent && !executor->verifies && reuse(executor->daemon, known, result))
        return true;

    /* Verification compiles in one piece, and its object replaces the one that was kept. */
    int64_t start = clock_steady_ms();
    bool tries = !executor->verifies && (!known || silent);
    if ((tries && !run_back_end(executor, step, &made, err)) ||
        (!made && !run_whole(executor, result, err)))
        return false;
    uint64_t cost_ms = (uint64_t)(clock_steady_ms() - start);
    result->cost_ms = made ? result->cost_ms + cost_ms : cost_ms;
    const char *object = step->outputs.items[0]->path;
    if (tries)
        split->entry = entry_of(executor->daemon, made ? object : NULL, cost_ms);
    else if (silent)
        split->entry = entry_of(executor->daemon, object, known->cost_ms);
    return true;
}

void split_store(const struct lookup *lookup, const struct step_result *result,
                 const struct split_entry *split)
{
    if (!split->entry)
        return;
    struct ancestry ancestry = {0};
    ancestry_add(lookup->plan->arena, &ancestry, result->ancestry.items, result->ancestry.count);
    ancestry_add(lookup->plan->arena, &ancestry, lookup->ancestry.items, lookup->ancestry.count);
    ancestry_give(&ancestry, split->entry);
    (void)!daemon_put(lookup->daemon, &split->key, split->entry, NULL);
}
