#include "proto/builds/summary_page.h"

#include "common/text.h"
#include "proto/builds/timeline.h"

#include <inttypes.h>

struct writing {
    struct arena *arena;
    Cubby__Page *page;
    size_t most_rows;
    size_t detailed_units; /* Of the slowest, so many have their steps beneath them. */
};

static void add_fact(const struct writing *writing, const char *name, const char *value)
{
    if (*value)
        MESSAGE_ADD(writing->arena, writing->page, facts, page_fact(writing->arena, name, value));
}

static void add_facts(const struct writing *writing, const Cubby__Build *build, uint64_t unlisted)
{
    struct arena *arena = writing->arena;
    uint64_t compiles = build->hits + build->partial + build->misses;
    const char *share =
        compiles ? arena_printf(arena, " (%.1f %%)", 100.0 * (double)build->hits / (double)compiles)
                 : "";
    add_fact(writing, "Started",
             arena_printf(arena, "%s%s%s", text_time(arena, build->started_ms),
                          *build->runner ? " on " : "", build->runner));
    add_fact(writing, "CI job", strstr(build->name, build->ci_job) ? "" : build->ci_job);
    add_fact(writing, "Commit", build->commit);
    add_fact(writing, "Sent by", build->writer);
    add_fact(writing, "Calls",
             arena_printf(arena, "%" PRIu64 ": %s%s, %s, %s, %" PRIu64 " passed through",
                          build->calls, text_count(arena, build->hits, "hit", "hits"), share,
                          text_count(arena, build->partial, "partial hit", "partial hits"),
                          text_count(arena, build->misses, "miss", "misses"), build->bypasses));
    add_fact(writing, "Time",
             arena_printf(arena, "%s from the first call to the last, %s in all calls together",
                          page_duration(arena, (uint64_t)(build->ended_ms - build->started_ms)),
                          page_duration(arena, build->spent_ms)));
    add_fact(writing, "Time saved", page_duration(arena, build->saved_ms));
    if (unlisted)
        add_fact(writing, "Left out",
                 arena_printf(arena, "the details of %s, which could not be kept",
                              text_count(arena, unlisted, "call", "calls")));
}

static void add_groups(const struct writing *writing, Cubby__Page__Table *table,
                       Cubby__BuildSummary__Group *const *groups, size_t count, bool with_example)
{
    struct arena *arena = writing->arena;
    size_t shown = count <= writing->most_rows ? count : writing->most_rows - 1;
    uint64_t other_calls = 0, other_ms = 0;
    for (size_t i = 0; i < count; i++) {
        const Cubby__BuildSummary__Group *group = groups[i];
        if (i >= shown) {
            other_calls += group->calls;
            other_ms += group->duration_ms;
            continue;
        }
        const char *text = with_example
                               ? arena_printf(arena, "%s (%s%s)", group->text, group->example,
                                              group->calls > 1 ? " and others" : "")
                               : group->text;
        page_add_row(
            arena, writing->page, table,
            LIST(text, text_number(arena, group->calls), page_duration(arena, group->duration_ms)));
    }
    if (shown < count)
        page_add_row(arena, writing->page, table,
                     LIST(arena_printf(arena, "%zu other causes", count - shown),
                          text_number(arena, other_calls), page_duration(arena, other_ms)));
}

static void add_savings(const struct writing *writing, const Cubby__BuildSummary *summary)
{
    struct arena *arena = writing->arena;
    Cubby__Page__Table *table = page_table(arena, LIST("What a setting would have saved", "Time"));
    for (size_t i = 0; i < summary->n_savings && i < writing->most_rows; i++) {
        const Cubby__BuildSummary__Saving *saving = summary->savings[i];
        page_add_row(
            arena, writing->page, table,
            LIST(arena_printf(arena, "%s would have made %s", saving->setting,
                              text_count(arena, saving->calls, "miss a hit", "misses hits")),
                 page_duration(arena, saving->duration_ms)));
    }
}

/* A step that hit has run its front end at most. */
static const char *time_of_step(struct arena *arena, const Cubby__BuildStep *step)
{
    return step->duration_ms || !text_equal(step->outcome, "hit")
               ? page_duration(arena, step->duration_ms)
               : "";
}

static bool shares_source(const Cubby__BuildSummary *summary, const Cubby__BuildSummary__Unit *unit)
{
    for (size_t i = 0; i < summary->n_slowest; i++)
        if (text_equal(summary->slowest[i]->source, unit->source) &&
            !text_equal(summary->slowest[i]->output, unit->output))
            return *unit->output;
    return false;
}

static void add_slowest(const struct writing *writing, const Cubby__BuildSummary *summary)
{
    struct arena *arena = writing->arena;
    Cubby__Page__Table *table =
        page_table(arena, LIST("Slowest units", "Outcome", "Time", "Peak memory"));
    for (size_t i = 0; i < summary->n_slowest && i < writing->most_rows; i++) {
        const Cubby__BuildSummary__Unit *unit = summary->slowest[i];
        const char *name = shares_source(summary, unit)
                               ? arena_printf(arena, "%s (%s)", unit->source, unit->output)
                               : unit->source;
        page_add_row(arena, writing->page, table,
                     LIST(name, page_outcome(unit->outcome),
                          page_duration(arena, unit->duration_ms),
                          page_size_text(arena, unit->peak_bytes)));
        for (size_t j = 0; j < unit->n_steps && i < writing->detailed_units; j++) {
            const Cubby__BuildStep *step = unit->steps[j];
            page_add_row(arena, writing->page, table,
                         LIST(page_step_name(arena, step->tool, step->arch), step->outcome,
                              time_of_step(arena, step), page_size_text(arena, step->peak_bytes)))
                ->is_detail = true;
        }
    }
}

static void add_steps(const struct writing *writing, const Cubby__BuildSummary *summary)
{
    enum {
        MOST_TOOLS = 100
    };
    struct arena *arena = writing->arena;
    Cubby__Page__Table *table = page_table(
        arena, LIST("Steps of all units", "Ran", "Hit", "Time", "Waited", "Peak memory"));
    for (size_t i = 0; i < summary->n_steps && i < MOST_TOOLS; i++) {
        const Cubby__BuildSummary__Tool *tool = summary->steps[i];
        page_add_row(
            arena, writing->page, table,
            LIST(page_step_name(arena, tool->tool, tool->arch), text_number(arena, tool->runs),
                 text_number(arena, tool->hits), page_duration(arena, tool->duration_ms),
                 page_duration(arena, tool->waited_ms), page_size_text(arena, tool->peak_bytes)));
    }
    if (summary->n_steps > MOST_TOOLS)
        page_add_row(arena, writing->page, table,
                     LIST(arena_printf(arena, "%zu other steps", summary->n_steps - MOST_TOOLS)));
}

Cubby__Page *summary_page(struct arena *arena, const struct build_file *file,
                          const Cubby__BuildSummary *summary, enum page_length length)
{
    const Cubby__Build *build = file->head->build;
    Cubby__Page *page = message_new(arena, &cubby__page__descriptor);
    struct writing writing = length == PAGE_BRIEF ? (struct writing){arena, page, 10, 3}
                                                  : (struct writing){arena, page, 50, 20};
    page->title = text_printable(arena, page_build_name(build));
    add_facts(&writing, build, summary->unlisted);
    add_groups(&writing, page_table(arena, LIST("Misses by root cause", "Units", "Time")),
               summary->causes, summary->n_causes, false);
    add_savings(&writing, summary);
    add_groups(&writing, page_table(arena, LIST("Passed through", "Calls", "Time")),
               summary->passed_through, summary->n_passed_through, true);
    add_slowest(&writing, summary);
    add_steps(&writing, summary);
    if (length == PAGE_FULL && file->calls.count)
        page->timeline = timeline_of(arena, file);
    return page;
}
