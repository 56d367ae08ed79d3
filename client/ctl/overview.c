/* cubbyctl overview and runners: the dashboard's first page, as text. */
#include "client/ctl/commands.h"

#include "client/base/cause.h"
#include "client/ctl/print.h"
#include "common/text.h"
#include "proto/wire/json.h"

#include <inttypes.h>

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
    RUNNERS_IN_OVERVIEW = 10,
};

static uint64_t total(const Cubby__OverviewResponse *overview, const char *group, const char *name)
{
    for (size_t i = 0; i < overview->n_totals; i++)
        if (text_equal(text_after(overview->totals[i]->name, group), name))
            return overview->totals[i]->value;
    return 0;
}

static void print_figures(struct arena *arena, const Cubby__OverviewResponse *overview)
{
    struct grid grid = {.arena = arena};
    uint64_t hits = total(overview, "calls.", "hit"),
             partial = total(overview, "calls.", "partial"),
             compiles = hits + partial + total(overview, "calls.", "miss");
    if (overview->n_buckets)
        grid_field(&grid, "since", "%s", shown_time(arena, overview->buckets[0]->time_ms));
    grid_field(&grid, "compiles", "%" PRIu64 ", and %" PRIu64 " calls passed through", compiles,
               total(overview, "calls.", "bypass"));
    if (compiles)
        grid_field(&grid, "hits", "%" PRIu64 " (%.1f %%); %" PRIu64 " more reused some steps", hits,
                   100.0 * (double)hits / (double)compiles, partial);
    grid_field(&grid, "time saved", "%s",
               text_duration(arena, total(overview, "time.", "saved_ms")));
    grid_field(&grid, "audits",
               "%" PRIu64 " confirmed, %" PRIu64 " refuted, %" PRIu64 " inconclusive, %" PRIu64
               " waiting",
               total(overview, "audit.", "confirmed"),
               total(overview, "audit.", "differs") + total(overview, "audit.", "other_key"),
               total(overview, "audit.", "inconclusive"), overview->audits_waiting);
    grid_field(&grid, "open reports", "%" PRIu64, overview->open_reports);
    grid_field(&grid, "quarantined", "%" PRIu64, overview->quarantined);
    grid_field(&grid, "runs actions on", "%s", overview->runs_actions_on);
    if (overview->slots)
        grid_field(&grid, "slots", "%" PRIu64 " of %" PRIu64 " busy, %" PRIu64 " queued",
                   overview->running, overview->slots, overview->queued);
    grid_field(&grid, "store", "%s of %s", text_size(arena, overview->size),
               text_size(arena, overview->max_size));
    grid_print(&grid);
}

static void print_causes(struct arena *arena, const Cubby__OverviewResponse *overview,
                         bool bypasses)
{
    struct grid grid = {.arena = arena, .indent = "  "};
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        uint64_t count = total(overview, "cause.", cause_name(cause));
        if (count && cause_is_bypass(cause) == bypasses)
            GRID_ROW(&grid, cause_label(cause), text_number(arena, count));
    }
    if (grid.rows.count)
        print_heading("%s", bypasses ? "Passed through" : "Misses");
    grid_print(&grid);
}

static void print_parts(struct arena *arena, const Cubby__OverviewResponse *overview)
{
    struct grid grid = {
        arena, "  ",
        .headings = LIST("PART", "VERSION", "RUNNERS", "COMPILES", "FIRST SEEN", "HASHES", "")};
    for (size_t i = 0; i < overview->n_parts; i++) {
        const Cubby__FleetPart *part = overview->parts[i];
        struct strings hashes = {0};
        for (size_t j = 0; j < part->n_forms; j++)
            strings_push(arena, &hashes, shown_hash(arena, part->forms[j]->hash));
        GRID_ROW(&grid, part->name, part->version, text_number(arena, part->runners),
                 text_number(arena, part->compiles), shown_time(arena, part->first_seen_ms),
                 strings_join(arena, &hashes, " "),
                 part->unusual           ? "unusual"
                 : part->current_runners ? ""
                                         : "replaced");
    }
    if (overview->n_parts)
        print_heading("Toolchains");
    grid_print(&grid);
    if (overview->fleet_is_cut)
        print_line(
            "  There are more toolchains or runners than can be counted. Try a shorter --range.");
}

static void print_runners(struct arena *arena, const Cubby__OverviewResponse *overview, size_t most,
                          const char *indent)
{
    struct grid grid = {arena, indent,
                        .headings = LIST("RUNNER", "COMPILES", "HITS", "LAST SEEN", "UNUSUAL")};
    for (size_t i = 0; i < overview->n_runners && i < most; i++) {
        const Cubby__Runner *runner = overview->runners[i];
        struct strings unusual = {(const char **)runner->unusual, runner->n_unusual, 0};
        uint64_t compiles = runner->hits + runner->partial + runner->misses;
        GRID_ROW(&grid, runner->name, text_number(arena, compiles),
                 compiles ? arena_printf(arena, "%.1f %%",
                                         100.0 * (double)runner->hits / (double)compiles)
                          : "-",
                 shown_time(arena, runner->last_seen_ms), strings_join(arena, &unusual, ", "));
    }
    grid_print(&grid);
}

static const Cubby__OverviewResponse *ask(struct ctl *ctl, Cubby__OverviewRequest *request,
                                          struct error *err)
{
    request->range_ms = DAY_MS;
    if (!arguments_duration(&ctl->args, "--range", &request->range_ms, err) ||
        !arguments_filter(&ctl->args, "--part", &request->part, err) ||
        !arguments_number(&ctl->args, "--skip", &request->skip, err))
        return NULL;
    return ctl_call(ctl, "Overview", &request->base, &cubby__overview_response__descriptor,
                    ctl->arena, err);
}

bool cmd_overview(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    Cubby__OverviewRequest request = CUBBY__OVERVIEW_REQUEST__INIT;
    const Cubby__OverviewResponse *overview = ask(ctl, &request, err);
    if (!overview || ctl_print_json(ctl, &overview->base))
        return overview;
    print_figures(arena, overview);
    print_causes(arena, overview, false);
    print_causes(arena, overview, true);
    print_parts(arena, overview);
    if (overview->runner_count)
        print_heading("%s", text_count(arena, overview->runner_count, "runner", "runners"));
    print_runners(arena, overview, RUNNERS_IN_OVERVIEW, "  ");
    if (overview->runner_count > RUNNERS_IN_OVERVIEW)
        print_line("  and %" PRIu64 " more: cubbyctl runners",
                   overview->runner_count - RUNNERS_IN_OVERVIEW);
    return true;
}

bool cmd_runners(struct ctl *ctl, struct error *err)
{
    Cubby__OverviewRequest request = CUBBY__OVERVIEW_REQUEST__INIT;
    const Cubby__OverviewResponse *overview = ask(ctl, &request, err);
    if (!overview)
        return false;
    if (ctl->json) {
        json_t *all = message_to_json(&overview->base);
        print_json(json_pack("{s:O, s:O}", "runners", json_object_get(all, "runners"), "total",
                             json_object_get(all, "runner_count")));
        json_decref(all);
        return true;
    }
    uint64_t shown = request.skip + overview->n_runners;
    if (!overview->n_runners)
        print_line("No runners.");
    print_runners(ctl->arena, overview, SIZE_MAX, NULL);
    if (shown < overview->runner_count)
        print_heading("In all: %" PRIu64 " runners. For the next page, add --skip %" PRIu64,
                      overview->runner_count, shown);
    return true;
}
