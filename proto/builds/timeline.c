#include "proto/builds/timeline.h"

#include "common/path.h"
#include "common/text.h"
#include "proto/builds/page.h"
#include "proto/builds/summary.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_BARS = 3000,
    MOST_TICKS = 8,
    LANE_PX = 22,
    LEAST_LANE_PX = 3,
    HIGHEST_PX = 660,
    LEAST_LABELLED_LANE_PX = 18,
    LABELLED_SHARE = 30, /* A bar of less than this part of the width has no room for its name. */
};

static int compare(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int by_start(const void *left, const void *right)
{
    const struct span *a = *(struct span *const *)left, *b = *(struct span *const *)right;
    return a->start != b->start ? compare(a->start, b->start) : (a > b) - (a < b);
}

/* One without length still takes its lane for a moment, so that each ends after its start. */
static uint64_t end_of(const struct span *span)
{
    return span->end > span->start ? span->end : span->start + 1;
}

static int by_end(const void *left, const void *right)
{
    const struct span *a = *(struct span *const *)left, *b = *(struct span *const *)right;
    return end_of(a) != end_of(b) ? compare(end_of(a), end_of(b)) : (a > b) - (a < b);
}

static struct span **sorted(struct arena *arena, struct span *spans, size_t count,
                            int (*order)(const void *, const void *))
{
    struct span **list = arena_alloc(arena, count * sizeof(struct span *));
    for (size_t i = 0; i < count; i++)
        list[i] = &spans[i];
    qsort(list, count, sizeof(struct span *), order);
    return list;
}

uint32_t timeline_assign_lanes(struct arena *arena, struct span *spans, size_t count)
{
    struct span **starting = sorted(arena, spans, count, by_start),
                **ending = sorted(arena, spans, count, by_end);
    uint32_t lanes = 0, *vacant = arena_alloc(arena, count * sizeof *vacant);
    for (size_t i = 0, ended = 0, vacancies = 0; i < count; i++) {
        while (end_of(ending[ended]) <= starting[i]->start)
            vacant[vacancies++] = ending[ended++]->lane;
        starting[i]->lane = vacancies ? vacant[--vacancies] : lanes++;
    }
    return lanes;
}

struct span *timeline_spans(struct arena *arena, const struct build_file *file,
                            const struct build_calls *calls)
{
    int64_t first_us = INT64_MAX;
    EACH (call, &file->calls)
        first_us = (*call)->started_us < first_us ? (*call)->started_us : first_us;
    struct span *spans = arena_alloc(arena, calls->count * sizeof *spans);
    for (size_t i = 0; i < calls->count; i++) {
        spans[i].start = (uint64_t)(calls->items[i]->started_us - first_us);
        spans[i].end = spans[i].start + calls->items[i]->duration_us;
    }
    return spans;
}

static void add_ticks(struct arena *arena, Cubby__Page__Timeline *timeline)
{
    static const uint64_t steps_ms[] = {1,     2,     5,      10,     20,     50,      100,
                                        200,   500,   1000,   2000,   5000,   10000,   20000,
                                        30000, 60000, 120000, 300000, 600000, 1200000, 1800000};
    uint64_t step_ms = steps_ms[0];
    for (size_t i = 1; step_ms * 1000 * MOST_TICKS < timeline->duration_us; i++)
        step_ms = i < COUNT(steps_ms) ? steps_ms[i] : step_ms * 2;
    for (uint64_t at_ms = 0; at_ms * 1000 < timeline->duration_us; at_ms += step_ms) {
        Cubby__Page__Tick *tick = message_new(arena, &cubby__page__tick__descriptor);
        tick->offset_us = at_ms * 1000;
        tick->label = at_ms ? page_duration(arena, at_ms) : "0";
        MESSAGE_ADD(arena, timeline, ticks, tick);
    }
}

static Cubby__Page__Bar *bar_of(struct arena *arena, const struct build_file *file,
                                const Cubby__Page__Timeline *timeline, const Cubby__BuildCall *call,
                                const struct span *span)
{
    Cubby__Page__Bar *bar = message_new(arena, &cubby__page__bar__descriptor);
    const char *name = text_printable(arena, summary_name_of(file, call));
    bar->lane = span->lane;
    bar->offset_us = span->start;
    bar->duration_us = call->duration_us;
    bar->outcome = call->outcome;
    if (timeline->lane_px >= LEAST_LABELLED_LANE_PX &&
        call->duration_us * LABELLED_SHARE >= timeline->duration_us)
        bar->label = (char *)path_base(name);
    bar->description =
        arena_printf(arena, "%s: %s, %s%s%s", name, page_outcome(call->outcome),
                     page_duration(arena, call->duration_us / 1000), call->n_causes ? "; " : "",
                     call->n_causes ? text_printable(arena, call->causes[0]->text) : "");
    return bar;
}

Cubby__Page__Timeline *timeline_of(struct arena *arena, const struct build_file *file)
{
    Cubby__Page__Timeline *timeline = message_new(arena, &cubby__page__timeline__descriptor);
    struct build_calls calls = summary_slowest_first(arena, &file->calls);
    struct span *spans = timeline_spans(arena, file, &calls);
    for (size_t i = 0; i < calls.count; i++)
        if (end_of(&spans[i]) > timeline->duration_us)
            timeline->duration_us = end_of(&spans[i]);
    if (calls.count > MOST_BARS) {
        timeline->note =
            arena_printf(arena, "These are the slowest %d of %zu calls. The trace has all.",
                         MOST_BARS, calls.count);
        calls.count = MOST_BARS;
    }
    timeline->lanes = timeline_assign_lanes(arena, spans, calls.count);
    uint32_t fitting_px = HIGHEST_PX / (timeline->lanes ? timeline->lanes : 1);
    timeline->lane_px = fitting_px > LANE_PX         ? LANE_PX
                        : fitting_px < LEAST_LANE_PX ? LEAST_LANE_PX
                                                     : fitting_px;
    for (size_t i = 0; i < calls.count; i++)
        MESSAGE_ADD(arena, timeline, bars,
                    bar_of(arena, file, timeline, calls.items[i], &spans[i]));
    add_ticks(arena, timeline);
    for (enum call_outcome outcome = 0; outcome < CALL_OUTCOMES; outcome++) {
        const char *name = call_outcome_name(outcome);
        MESSAGE_ADD(arena, timeline, legend, page_fact(arena, name, page_outcome(name)));
    }
    return timeline;
}
