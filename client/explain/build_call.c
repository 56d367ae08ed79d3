#include "client/explain/build_call.h"

#include "client/base/build.h"
#include "client/base/git.h"
#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"

enum {
    MOST_CAUSES = 40
};

struct timing {
    int64_t ready_ms, done_ms; /* Steady times. */
    uint64_t ran_ms;           /* At the end of those. */
};

static uint32_t at_least_zero(int64_t value)
{
    return value > 0 ? (uint32_t)value : 0;
}

static Cubby__BuildStep *step_of(struct arena *arena, const char *tool, const char *arch,
                                 struct timing timing, const struct call_end *end)
{
    Cubby__BuildStep *step = message_new(arena, &cubby__build_step__descriptor);
    uint32_t whole_ms = at_least_zero(timing.done_ms - timing.ready_ms);
    step->tool = text_printable(arena, tool);
    step->arch = text_printable(arena, arch);
    step->outcome = (char *)step_outcome_name(STEP_LOCAL);
    step->duration_ms = timing.ran_ms < whole_ms ? (uint32_t)timing.ran_ms : whole_ms;
    step->waited_ms = whole_ms - step->duration_ms;
    step->offset_ms =
        at_least_zero(timing.done_ms - step->duration_ms - end->started_ns / NS_PER_MS);
    return step;
}

/* What comes before the first pass or step: the look-ups for the whole compile, the driver's dry
 * run and the fingerprint. */
static void add_planning(struct arena *arena, const struct step_results *results,
                         const struct call_end *end, Cubby__BuildCall *record)
{
    struct timing timing = {end->started_ns / NS_PER_MS, INT64_MAX, UINT64_MAX};
    EACH (result, results) {
        const struct preprocessed *text = (*result)->step.text;
        int64_t ready_ms = text ? text->ready_ms : (*result)->ready_ms;
        timing.done_ms = ready_ms < timing.done_ms ? ready_ms : timing.done_ms;
    }
    if (results->count)
        MESSAGE_ADD(arena, record, steps, step_of(arena, "plan", "", timing, end));
}

static bool is_first_reader(const struct step_results *results, const struct step_result *reader)
{
    EACH (result, results)
        if ((*result)->step.text == reader->step.text)
            return *result == reader;
    return false;
}

static void add_passes(struct arena *arena, const struct step_results *results,
                       const struct call_end *end, Cubby__BuildCall *record)
{
    EACH (result, results) {
        const struct preprocessed *text = (*result)->step.text;
        if (!text || !is_first_reader(results, *result))
            continue;
        struct timing timing = {text->ready_ms, text->done_ms,
                                at_least_zero(text->done_ms - text->started_ms)};
        Cubby__BuildStep *step =
            step_of(arena, text->pass->generated ? "preprocess generated code" : "preprocess",
                    (*result)->step.arch, timing, end);
        step->peak_bytes = text->peak_bytes;
        MESSAGE_ADD(arena, record, steps, step);
    }
}

static void add_steps(struct arena *arena, const struct step_results *results,
                      const struct call_end *end, Cubby__BuildCall *record)
{
    EACH (item, results) {
        const struct step_result *result = *item;
        struct timing timing = {result->ready_ms, result->done_ms,
                                result->outcome == STEP_HIT ? result->probe_ms : result->cost_ms};
        Cubby__BuildStep *step = step_of(arena, result->step.tool, result->step.arch, timing, end);
        step->outcome = (char *)step_outcome_name(result->outcome);
        step->peak_bytes = result->peak_bytes;
        MESSAGE_ADD(arena, record, steps, step);
    }
}

static void add_causes(struct arena *arena, const struct explanation *why, Cubby__BuildCall *record)
{
    for (size_t i = 0; i < why->roots.count && i < MOST_CAUSES; i++) {
        Cubby__RootCause *cause = message_new(arena, &cubby__root_cause__descriptor);
        cause->cause = (char *)cause_name(why->roots.items[i].cause);
        cause->text = text_printable(arena, why->roots.items[i].text);
        MESSAGE_ADD(arena, record, causes, cause);
    }
    record->setting = (char *)(why->setting ? why->setting : "");
}

static char *from_root(struct arena *arena, const char *root, const char *path)
{
    const char *below = path && root && *root ? path_below(path, root) : NULL;
    return text_printable(arena, below ? below : path);
}

void build_call_add(const struct daemon *daemon, Local__Finish *finish,
                    const struct compilation *done, const struct call_end *end,
                    const struct call_facts *facts)
{
    struct arena *arena = daemon->call->arena;
    const char *root = done->output.root;
    Cubby__BuildCall *record = finish->call = message_new(arena, &cubby__build_call__descriptor);
    record->started_us = facts->ended_us - (int64_t)facts->duration_us;
    record->duration_us = facts->duration_us;
    record->saved_ms = facts->saved_ms;
    record->outcome = (char *)facts->outcome;
    bool links = facts->only_links || end->why.cause == CAUSE_LINK;
    record->source = from_root(arena, root, links ? NULL : facts->source);
    record->output = from_root(arena, root, facts->output);
    record->compiler = text_printable(arena, path_base(facts->compiler));
    record->peak_bytes = end->peak_bytes;
    add_causes(arena, &end->why, record);
    add_planning(arena, &done->results, end, record);
    add_passes(arena, &done->results, end, record);
    add_steps(arena, &done->results, end, record);

    finish->membership = daemon->build ? daemon->build : build_of(daemon->call);
    Cubby__Build *build = finish->membership->build;
    build->root = text_printable(arena, root);
    /* A direct hit has no time to read git's files. */
    if (!*build->commit && root && end->toolchain.parts.count)
        build->commit = text_printable(arena, git_commit(arena, root));
}
