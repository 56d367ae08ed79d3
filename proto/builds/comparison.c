#include "proto/builds/comparison.h"

#include "common/table.h"
#include "common/text.h"
#include "proto/builds/page.h"
#include "proto/builds/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_ROWS = 25,
    NOTABLE_MS = 100, /* A unit with the same outcome is listed if its time differs by this much. */
    BEFORE = 0,
    AFTER,
    SIDES
};

/* One thing, as each of the builds has it. */
struct pair {
    const char *name;
    uint64_t count[SIDES], duration_ms[SIDES];
    const Cubby__BuildCall *call[SIDES]; /* For a unit: the slowest. */
};

struct pairs {
    struct arena *arena;
    struct table by_key;
    VEC(struct pair *) all;
};

static void pairs_release(struct pairs *pairs)
{
    table_release(&pairs->by_key);
}

static struct pair *pairs_add(struct pairs *pairs, const char *key, const char *name, int side,
                              uint64_t count, uint64_t duration_ms)
{
    struct pair *pair = table_get(&pairs->by_key, bytes_of(key));
    if (!pair) {
        pair = NEW(pairs->arena, struct pair);
        pair->name = name;
        table_put(&pairs->by_key, bytes_of(key), pair);
        PUSH(pairs->arena, &pairs->all, pair);
    }
    pair->count[side] += count;
    pair->duration_ms[side] += duration_ms;
    return pair;
}

static uint64_t distance(const uint64_t values[SIDES])
{
    return values[AFTER] > values[BEFORE] ? values[AFTER] - values[BEFORE]
                                          : values[BEFORE] - values[AFTER];
}

static int most_changed_first(const void *left, const void *right)
{
    const struct pair *a = *(struct pair *const *)left, *b = *(struct pair *const *)right;
    uint64_t first = distance(a->duration_ms), second = distance(b->duration_ms);
    return first == second ? strcmp(a->name, b->name) : first > second ? -1 : 1;
}

static void pairs_sort(struct pairs *pairs)
{
    if (pairs->all.count)
        qsort(pairs->all.items, pairs->all.count, sizeof(struct pair *), most_changed_first);
}

typedef char *wording_fn(struct arena *arena, uint64_t value);

static const char *change(struct arena *arena, const uint64_t values[SIDES], wording_fn *word)
{
    return distance(values)
               ? arena_printf(arena, "%s%s", values[AFTER] > values[BEFORE] ? "+" : "-",
                              word(arena, distance(values)))
               : "";
}

static void add_totals(struct arena *arena, Cubby__Page *page, const Cubby__Build *before,
                       const Cubby__Build *after)
{
    const struct {
        const char *name;
        uint64_t values[SIDES];
        wording_fn *word;
    } rows[] = {
        {"Calls", {before->calls, after->calls}, text_number},
        {"Hits", {before->hits, after->hits}, text_number},
        {"Partial hits", {before->partial, after->partial}, text_number},
        {"Misses", {before->misses, after->misses}, text_number},
        {"Passed through", {before->bypasses, after->bypasses}, text_number},
        {"From the first call to the last",
         {(uint64_t)(before->ended_ms - before->started_ms),
          (uint64_t)(after->ended_ms - after->started_ms)},
         page_duration},
        {"In all calls together", {before->spent_ms, after->spent_ms}, page_duration},
        {"Time saved", {before->saved_ms, after->saved_ms}, page_duration},
    };
    Cubby__Page__Table *table = page_table(arena, LIST("Totals", "Before", "After", "Change"));
    for (size_t i = 0; i < COUNT(rows); i++)
        page_add_row(arena, page, table,
                     LIST(rows[i].name, rows[i].word(arena, rows[i].values[BEFORE]),
                          rows[i].word(arena, rows[i].values[AFTER]),
                          change(arena, rows[i].values, rows[i].word)));
}

static const char *side_of(struct arena *arena, const struct pair *pair, int side,
                           const char *const nouns[2])
{
    const char *time = page_duration(arena, pair->duration_ms[side]);
    if (pair->call[side])
        return arena_printf(arena, "%s, %s", page_outcome(pair->call[side]->outcome), time);
    return pair->count[side] || pair->duration_ms[side]
               ? arena_printf(arena, "%s, %s",
                              text_count(arena, pair->count[side], nouns[0], nouns[1]), time)
               : "none";
}

static void add_pairs(Cubby__Page *page, const char *title, struct pairs *pairs,
                      const char *const nouns[2])
{
    struct arena *arena = pairs->arena;
    Cubby__Page__Table *table = page_table(arena, LIST(title, "Before", "After", "Change"));
    pairs_sort(pairs);
    for (size_t i = 0; i < pairs->all.count && i < MOST_ROWS; i++) {
        const struct pair *pair = pairs->all.items[i];
        page_add_row(arena, page, table,
                     LIST(pair->name, side_of(arena, pair, BEFORE, nouns),
                          side_of(arena, pair, AFTER, nouns),
                          change(arena, pair->duration_ms, page_duration)));
        for (int side = 0; side < SIDES; side++)
            if (pair->call[side] && pair->call[side]->n_causes)
                page_add_row(arena, page, table,
                             LIST(arena_printf(arena, "%s: %s", side == BEFORE ? "before" : "after",
                                               pair->call[side]->causes[0]->text)))
                    ->is_detail = true;
    }
    if (pairs->all.count > MOST_ROWS)
        page_add_row(arena, page, table,
                     LIST(arena_printf(arena, "%zu more", pairs->all.count - MOST_ROWS)));
}

static void add_groups(struct pairs *pairs, int side, Cubby__BuildSummary__Group *const *groups,
                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        pairs_add(pairs, groups[i]->text, groups[i]->text, side, groups[i]->calls,
                  groups[i]->duration_ms);
}

static void add_units(struct pairs *units, int side, const struct build_file *file)
{
    EACH (item, &file->calls) {
        const Cubby__BuildCall *call = *item;
        const char *name = summary_name_of(file, call), *slash = strrchr(call->output, '/');
        /* The build folder may have another name in each of them. */
        const char *key =
            arena_printf(units->arena, "%s\n%s", name, slash ? slash + 1 : call->output);
        struct pair *pair = pairs_add(units, key, name, side, 1, call->duration_us / 1000);
        if (!pair->call[side] || call->duration_us > pair->call[side]->duration_us)
            pair->call[side] = call;
    }
}

static void drop_unchanged(struct pairs *units)
{
    size_t kept = 0;
    EACH (item, &units->all) {
        struct pair *pair = *item;
        if (!pair->call[BEFORE] || !pair->call[AFTER] ||
            !text_equal(pair->call[BEFORE]->outcome, pair->call[AFTER]->outcome) ||
            distance(pair->duration_ms) >= NOTABLE_MS)
            units->all.items[kept++] = pair;
    }
    units->all.count = kept;
}

Cubby__Page *comparison_page(struct arena *arena, const struct build_file *before,
                             const struct build_file *after)
{
    Cubby__Page *page = message_new(arena, &cubby__page__descriptor);
    AUTO(pairs) causes = {.arena = arena};
    AUTO(pairs) passed = {.arena = arena};
    AUTO(pairs) units = {.arena = arena};
    AUTO(pairs) steps = {.arena = arena};
    for (int side = 0; side < SIDES; side++) {
        const struct build_file *file = side == BEFORE ? before : after;
        const Cubby__BuildSummary *summary = summary_of(arena, file);
        add_groups(&causes, side, summary->causes, summary->n_causes);
        add_groups(&passed, side, summary->passed_through, summary->n_passed_through);
        add_units(&units, side, file);
        for (size_t i = 0; i < summary->n_steps; i++) {
            const Cubby__BuildSummary__Tool *tool = summary->steps[i];
            const char *name = page_step_name(arena, tool->tool, tool->arch);
            pairs_add(&steps, name, name, side, tool->runs, tool->duration_ms);
        }
    }
    drop_unchanged(&units);
    add_totals(arena, page, before->head->build, after->head->build);
    add_pairs(page, "Misses by root cause", &causes, LIST("unit", "units"));
    add_pairs(page, "Passed through", &passed, LIST("call", "calls"));
    add_pairs(page, "Units that differ most", &units, LIST("call", "calls"));
    add_pairs(page, "Steps of all units", &steps, LIST("run", "runs"));
    return page;
}
