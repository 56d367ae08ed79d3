/* cubbyctl overview: the dashboard's first page, as text. */
#include "client/ctl/commands.h"

#include "client/base/cause.h"
#include "client/ctl/print.h"
#include "common/text.h"

#include <inttypes.h>

enum {
    DAY_MS = 24 * 60 * 60 * 1000,
    MAX_USERS = 8,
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
               shown_duration(arena, total(overview, "time.", "saved_ms")));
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
    grid_field(&grid, "store", "%s of %s", shown_size(arena, overview->size),
               shown_size(arena, overview->max_size));
    grid_print(&grid);
}

static void print_causes(struct arena *arena, const Cubby__OverviewResponse *overview,
                         bool bypasses)
{
    struct grid grid = {.arena = arena, .indent = "  "};
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        uint64_t count = total(overview, "cause.", cause_name(cause));
        if (count && cause_is_bypass(cause) == bypasses)
            GRID_ROW(&grid, cause_label(cause), shown_number(arena, count));
    }
    if (grid.rows.count)
        print_heading("%s", bypasses ? "Passed through" : "Misses");
    grid_print(&grid);
}

static const Cubby__Part *part_named(const Cubby__Toolchain *toolchain, const char *name)
{
    for (size_t i = 0; i < toolchain->n_parts; i++)
        if (text_equal(toolchain->parts[i]->name, name))
            return toolchain->parts[i];
    return NULL;
}

static void print_toolchain(struct arena *arena, const Cubby__OverviewResponse *overview,
                            size_t index)
{
    const Cubby__Toolchain *toolchain = overview->toolchains[index],
                           *first = overview->toolchains[0];
    struct strings users = {0};
    for (size_t i = 0; i < toolchain->n_users && i <= MAX_USERS; i++)
        strings_push(arena, &users, i < MAX_USERS ? toolchain->users[i] : "and others");
    print_heading("Toolchain %zu%s: %s by %s", index + 1, index ? ", where it differs from 1" : "",
                  shown_count(arena, toolchain->compiles, "compile", "compiles"),
                  strings_join(arena, &users, ", "));
    struct grid grid = {.arena = arena, .indent = "  "};
    for (size_t i = 0; i < toolchain->n_parts; i++) {
        const Cubby__Part *part = toolchain->parts[i], *usual = part_named(first, part->name);
        if (!index || !usual || !text_equal(usual->hash, part->hash))
            GRID_ROW(&grid, part->name, shown_hash(arena, part->hash), part->version);
    }
    struct strings absent = {0};
    for (size_t i = 0; i < first->n_parts; i++)
        if (!part_named(toolchain, first->parts[i]->name))
            strings_push(arena, &absent, first->parts[i]->name);
    grid_print(&grid);
    if (absent.count)
        print_line("  without %s", strings_join(arena, &absent, ", "));
}

bool cmd_overview(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    Cubby__OverviewRequest request = CUBBY__OVERVIEW_REQUEST__INIT;
    request.range_ms = DAY_MS;
    if (!arguments_duration(&ctl->args, "--range", &request.range_ms, err))
        return false;
    const Cubby__OverviewResponse *overview = ctl_call(
        ctl, "Overview", &request.base, &cubby__overview_response__descriptor, ctl->arena, err);
    if (!overview || ctl_print_json(ctl, &overview->base))
        return overview;
    print_figures(arena, overview);
    print_causes(arena, overview, false);
    print_causes(arena, overview, true);
    for (size_t i = 0; i < overview->n_toolchains; i++)
        print_toolchain(arena, overview, i);
    return true;
}
