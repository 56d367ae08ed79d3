#include "client/run/cutoff.h"

#include "client/cache/effects.h"
#include "client/cache/peaks.h"
#include "client/cache/result.h"
#include "client/keys/step_key.h"
#include "client/run/local.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/text.h"

#include <unistd.h>

/* The probe's outputs lie beside the real ones, with this after their names. */
#define SUFFIX ".probe"

enum {
    LEAST_BACK_END_MS = 500
};

static const char *probe_path(const struct plan *plan, const char *path)
{
    return arena_printf(plan->arena, "%s" SUFFIX, path);
}

static struct step probe_step(const struct plan *plan, const struct step *step,
                              const struct probe_plan *probe)
{
    struct step copy = *step;
    copy.tool = arena_printf(plan->arena, "%s front end", step->tool);
    copy.outputs = (__typeof__(copy.outputs)){0};
    copy.command.argv = (struct strings){0};
    EACH (output, &step->outputs)
        step_add_output(plan->arena, &copy, probe_path(plan, (*output)->path))->unwanted =
            (*output)->unwanted || text_equal((*output)->path, probe->product);
    EACH (word, &step->command.argv)
        if (*word != probe->dropped_option)
            strings_push(plan->arena, &copy.command.argv,
                         plan_is_output(plan, step, *word) ? probe_path(plan, *word) : *word);
    strings_append(plan->arena, &copy.command.argv, &probe->options);
    return copy;
}

/* The product's key knows only the intermediate form, so the back end may rest on nothing else. */
static bool is_contained(const struct plan *plan, const struct step *step,
                         const struct trace *trace)
{
    struct dependencies further = {0};
    struct strings written = {0};
    effects_add_dependencies(plan, step, trace, &further);
    return !effects_find_side_files(plan, step, trace, &written) && !further.count &&
           !written.count;
}

/* A tool that reads the sources itself does so anew for the probe, perhaps long after the real run.
 * Its form describes the product only if both got what the pass did. */
static bool saw_same_inputs(const struct plan *plan, const struct step *step,
                            const struct trace *trace)
{
    return !trace_changed(trace, NULL) && !trace_doubted(plan->trace) &&
           !(step_compiles_sources(step) && trace_changed(step->text->trace, trace));
}

static bool digest_form(const struct plan *plan, const struct step *step,
                        const struct probe_plan *probe, struct digest *digest)
{
    const char *form = probe_path(plan, probe->product);
    return probe->digest_form ? probe->digest_form(step, form, digest)
                              : digest_of_file(form, digest, NULL);
}

static void run_probe(const struct executor *executor, struct cutoff *cutoff,
                      const struct step_result *result)
{
    const struct step *step = &result->step;
    const struct plan *plan = executor->plan;
    struct trace *trace = NULL;
    struct digest form;
    struct error err = {0};
    cutoff->probed = true;
    cutoff->run.step = probe_step(plan, step, &cutoff->probe);
    cutoff->lookup = (struct lookup){plan, step, executor->daemon, .verifies = executor->verifies};
    AUTO(slot) slot = local_slot(executor, &cutoff->run.step);
    slot.peak = peaks_of(executor->peaks, step);
    if (!slot_wait(executor->slots, &slot, &err))
        return;
    if (!cutoff->has_real_run)
        speculation_start(&cutoff->speculation, executor, result);
    if (local_execute(executor, &slot, &cutoff->run, &trace, &err) &&
        is_contained(plan, &cutoff->run.step, trace) && saw_same_inputs(plan, step, trace) &&
        digest_form(plan, step, &cutoff->probe, &form) &&
        back_end_key(plan, step, &form, &cutoff->lookup.key))
        cutoff->trace = trace;
    EACH (output, &cutoff->run.step.outputs)
        if ((*output)->unwanted)
            unlink((*output)->path);
}

static bool is_front_ends(const struct cutoff *cutoff, const struct plan_file *output)
{
    return !output->unwanted && !text_equal(output->path, cutoff->probe.product);
}

/* As the real run would have written it. A generated source may name itself. */
static bool read_output(const struct plan *plan, const struct plan_file *output, bool of_probe,
                        struct bytes *text)
{
    AUTO(buf) read = {0};
    const char *path = of_probe ? probe_path(plan, output->path) : output->path;
    if (!file_read_text(path, &read, NULL))
        return false;
    *text = bytes_of(text_replace(plan->arena, buf_text(&read), path, output->path));
    return true;
}

static bool sum_up(const struct plan *plan, const struct cutoff *cutoff, const struct step *step,
                   const struct step_result *run, struct digest *sum)
{
    struct key key;
    struct bytes text;
    key_start(&key, "front end");
    key_add(&key, "out", run->printed.out);
    key_add(&key, "err", run->printed.err);
    EACH (output, &step->outputs) {
        if (!is_front_ends(cutoff, *output))
            continue;
        if (!read_output(plan, *output, run == &cutoff->run, &text))
            return false;
        key_add(&key, "output", text);
    }
    *sum = key_finish(&key);
    return true;
}

static bool take_outputs(const struct executor *executor, const struct cutoff *cutoff,
                         const struct step *step, Local__Entry *entry)
{
    struct result stored;
    struct bytes text;
    if (!result_open(executor->plan->arena, entry, NULL, &stored) || entry->n_files != 1 ||
        stored.message->outputs[0]->relocated ||
        !result_restore(executor->daemon, &stored,
                        &(struct destination){.path = cutoff->probe.product}, NULL))
        return false;
    EACH (output, &step->outputs)
        if (is_front_ends(cutoff, *output) && !(read_output(executor->plan, *output, true, &text) &&
                                                file_write((*output)->path, text, 0666, NULL)))
            return false;
    return true;
}

/* An audit must find every entry that the writer may have made, whatever its settings were. */
static bool always_probes(const struct executor *executor)
{
    return executor->daemon->substitute ||
           executor->plan->call->settings.early_cutoff == CUTOFF_ALWAYS;
}

/* Then the probe and the real run may each get another date. */
static bool reads_clock(const struct step *step)
{
    return step_compiles_sources(step) && step->text->dated;
}

bool cutoff_try(const struct executor *executor, struct cutoff *cutoff, struct step_result *result,
                struct trace **trace)
{
    const struct settings *settings = &executor->plan->call->settings;
    const struct step *step = &result->step;
    /* A probe here would undo much of what sending the step to a worker saves. */
    cutoff->applies = step->hooks.probe && settings->early_cutoff != CUTOFF_NEVER &&
                      settings->exec == EXEC_LOCAL && settings->require == REQUIRE_ANY &&
                      !step->traits.foreign_code && !step->text->unstorable && !reads_clock(step) &&
                      step->hooks.probe(executor->plan, step, &cutoff->probe);
    if (!cutoff->applies || executor->verifies || executor->daemon->substitute ||
        !(always_probes(executor) || peaks_say_probe(executor->peaks, step)))
        return false;

    run_probe(executor, cutoff, result);
    Local__Entry *entry = cutoff->trace ? lookup_find(&cutoff->lookup) : NULL;
    if (entry)
        speculation_cancel(&cutoff->speculation);
    if (!entry || !take_outputs(executor, cutoff, step, entry)) {
        cutoff->lookup.stuck |= entry != NULL;
        return false;
    }
    struct arena *arena = executor->plan->arena;
    result->outcome = STEP_HIT;
    result->printed = cutoff->run.printed;
    result->probe_ms = cutoff->run.cost_ms;
    result->cost_ms = entry->cost_ms > result->probe_ms ? entry->cost_ms : result->probe_ms;
    result->cut_off = result->probes_next = true;
    ancestry_add(arena, &result->ancestry, cutoff->lookup.ancestry.items,
                 cutoff->lookup.ancestry.count);
    entry_log_append(arena, &result->log, &cutoff->lookup.log);
    *trace = cutoff->trace;
    return true;
}

static int64_t time_in_back_end(const struct probe_plan *probe, const struct step_result *result)
{
    if (!probe->front_end_file)
        return (int64_t)probe->guess_back_end_ms(&result->step, result->cost_ms,
                                                 result->printed.err);
    int64_t front_end_ms = seen_now(probe->front_end_file).stamp.modified / NS_PER_MS;
    return front_end_ms ? clock_wall_ms() - front_end_ms : 0;
}

void cutoff_note_run(const struct executor *executor, struct cutoff *cutoff,
                     const struct step_result *result, const struct trace *trace)
{
    if (!cutoff->applies)
        return;
    int64_t back_end_ms = time_in_back_end(&cutoff->probe, result);
    cutoff->pays = back_end_ms >= LEAST_BACK_END_MS && (uint64_t)back_end_ms >= result->cost_ms / 2;
    cutoff->has_real_run =
        is_contained(executor->plan, &result->step, trace) &&
        sum_up(executor->plan, cutoff, &result->step, result, &cutoff->real_outputs);
}

/* It is built from the step's result, so whatever withdraws that withdraws it too. */
static Local__Entry *entry_of(const struct executor *executor, const struct cutoff *cutoff,
                              const struct step_result *result)
{
    struct arena *arena = executor->plan->arena;
    struct result product = result_new(arena);
    Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
    Local__Blob *blob = NULL;
    if (!daemon_store_file(executor->daemon, cutoff->probe.product, &blob, NULL))
        return NULL;
    output.role = 1;
    result_add_output(arena, &product, &output, blob);
    product.entry->cost_ms = result->cost_ms;
    product.entry->tool = arena_printf(arena, "%s back end", result->step.tool);
    product.entry->arch = (char *)result->step.arch;
    product.entry->repeatable = step_result_repeatable(result);
    ancestry_give(&result->ancestry, product.entry);
    result_seal(arena, &product);
    return product.entry;
}

void cutoff_store(const struct executor *executor, struct cutoff *cutoff,
                  struct step_result *result)
{
    if (!cutoff->has_real_run || result->unstorable ||
        !(cutoff->probed || cutoff->pays || always_probes(executor)))
        return;
    if (!cutoff->probed)
        run_probe(executor, cutoff, result);
    struct digest outputs;
    if (!cutoff->trace || !sum_up(executor->plan, cutoff, &result->step, &cutoff->run, &outputs) ||
        !digest_equal(&outputs, &cutoff->real_outputs))
        return;

    /* Verification compares with the entry that is there. Otherwise that one stays. */
    struct lookup *lookup = &cutoff->lookup;
    result->probes_next = cutoff->pays;
    if (executor->verifies)
        (void)lookup_find(lookup);
    Local__Entry *entry = entry_of(executor, cutoff, result);
    if (!entry || !lookup_store(lookup, &(struct dependencies){0}, entry, NULL))
        return;
    lookup->log.verification.steps = 0;
    entry_log_append(executor->plan->arena, &result->log, &lookup->log);
}
