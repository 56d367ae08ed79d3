#include "proto/builds/summary.h"

#include "common/path.h"
#include "common/table.h"
#include "common/text.h"

#include <stdlib.h>

enum {
    MOST_UNITS = 20,
    NOTABLE_US = 100 * 1000, /* A faster call is not among the slowest, unless it compiled. */
};

/* A row of one of the summary's lists, while it is added up. */
struct tally {
    const char *first, *second; /* Name it. */
    size_t order;
    uint64_t calls, hits, duration_us, waited_ms, peak_bytes;
    const Cubby__BuildCall *slowest;
};

struct tallies {
    struct arena *arena;
    struct table by_name;
    VEC(struct tally *) all;
    struct buf key;
};

static void tallies_release(struct tallies *tallies)
{
    table_release(&tallies->by_name);
    buf_release(&tallies->key);
}

static struct tally *tally_of(struct tallies *tallies, const char *first, const char *second)
{
    buf_clear(&tallies->key);
    buf_add(&tallies->key, first, strlen(first) + 1);
    buf_add_text(&tallies->key, second);
    struct tally *tally = table_get(&tallies->by_name, buf_bytes(&tallies->key));
    if (tally)
        return tally;
    tally = NEW(tallies->arena, struct tally);
    *tally = (struct tally){first, second, .order = tallies->all.count};
    table_put(&tallies->by_name, arena_bytes(tallies->arena, buf_bytes(&tallies->key)), tally);
    PUSH(tallies->arena, &tallies->all, tally);
    return tally;
}

static void tally_call(struct tally *tally, const Cubby__BuildCall *call)
{
    tally->calls++;
    tally->duration_us += call->duration_us;
    if (!tally->slowest || call->duration_us > tally->slowest->duration_us)
        tally->slowest = call;
}

static int longer_tally_first(const void *left, const void *right)
{
    const struct tally *a = *(struct tally *const *)left, *b = *(struct tally *const *)right;
    if (a->duration_us != b->duration_us)
        return a->duration_us > b->duration_us ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void tallies_sort(struct tallies *tallies)
{
    if (tallies->all.count)
        qsort(tallies->all.items, tallies->all.count, sizeof(struct tally *), longer_tally_first);
}

static char *from_root(const struct build_file *file, const char *path)
{
    const char *root = file->head->build->root, *below = *root ? path_below(path, root) : NULL;
    return (char *)(below && *below ? below : path);
}

const char *summary_name_of(const struct build_file *file, const Cubby__BuildCall *call)
{
    return *call->source   ? from_root(file, call->source)
           : *call->output ? from_root(file, call->output)
                           : call->compiler;
}

static bool has_missed(const Cubby__BuildCall *call)
{
    enum call_outcome outcome = call_outcome_of(call);
    return outcome == CALL_MISS || outcome == CALL_PARTIAL;
}

static Cubby__BuildSummary__Group *group_of(struct arena *arena, const struct build_file *file,
                                            const struct tally *tally)
{
    Cubby__BuildSummary__Group *group =
        message_new(arena, &cubby__build_summary__group__descriptor);
    group->cause = (char *)tally->first;
    group->text = (char *)tally->second;
    group->calls = tally->calls;
    group->duration_ms = tally->duration_us / 1000;
    group->example = (char *)summary_name_of(file, tally->slowest);
    return group;
}

/* A miss counts under whichever of its causes the most misses have. So a header that everything
 * includes also takes the units whose own source has changed, which would have missed anyway. */
static void add_causes(struct arena *arena, const struct build_file *file,
                       Cubby__BuildSummary *summary)
{
    AUTO(tallies) affected = {.arena = arena};
    AUTO(tallies) groups = {.arena = arena};
    EACH (call, &file->calls)
        for (size_t i = 0; i < (*call)->n_causes && has_missed(*call); i++)
            tally_of(&affected, (*call)->causes[i]->cause, (*call)->causes[i]->text)->calls++;
    EACH (call, &file->calls) {
        if (!has_missed(*call))
            continue;
        const struct tally *widest = &(struct tally){"", .second = "no reason is on record"};
        for (size_t i = 0; i < (*call)->n_causes; i++) {
            const struct tally *tally =
                tally_of(&affected, (*call)->causes[i]->cause, (*call)->causes[i]->text);
            widest = tally->calls > widest->calls ? tally : widest;
        }
        tally_call(tally_of(&groups, widest->first, widest->second), *call);
    }
    tallies_sort(&groups);
    EACH (tally, &groups.all)
        MESSAGE_ADD(arena, summary, causes, group_of(arena, file, *tally));
}

static void add_passed_through(struct arena *arena, const struct build_file *file,
                               Cubby__BuildSummary *summary)
{
    AUTO(tallies) groups = {.arena = arena};
    EACH (call, &file->calls)
        if (call_outcome_of(*call) == CALL_BYPASS && (*call)->n_causes)
            tally_call(tally_of(&groups, (*call)->causes[0]->cause, (*call)->causes[0]->text),
                       *call);
    tallies_sort(&groups);
    EACH (tally, &groups.all)
        MESSAGE_ADD(arena, summary, passed_through, group_of(arena, file, *tally));
}

static void add_savings(struct arena *arena, const struct build_file *file,
                        Cubby__BuildSummary *summary)
{
    AUTO(tallies) settings = {.arena = arena};
    EACH (call, &file->calls)
        if (has_missed(*call) && *(*call)->setting)
            tally_call(tally_of(&settings, (*call)->setting, ""), *call);
    tallies_sort(&settings);
    EACH (tally, &settings.all) {
        Cubby__BuildSummary__Saving *saving =
            message_new(arena, &cubby__build_summary__saving__descriptor);
        saving->setting = (char *)(*tally)->first;
        saving->calls = (*tally)->calls;
        saving->duration_ms = (*tally)->duration_us / 1000;
        MESSAGE_ADD(arena, summary, savings, saving);
    }
}

static uint64_t larger(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static void add_steps(struct arena *arena, const struct build_file *file,
                      Cubby__BuildSummary *summary)
{
    AUTO(tallies) tools = {.arena = arena};
    EACH (call, &file->calls)
        for (size_t i = 0; i < (*call)->n_steps; i++) {
            const Cubby__BuildStep *step = (*call)->steps[i];
            struct tally *tally = tally_of(&tools, step->tool, step->arch);
            ++*(text_equal(step->outcome, "hit") ? &tally->hits : &tally->calls);
            tally->duration_us += step->duration_ms * UINT64_C(1000);
            tally->waited_ms += step->waited_ms;
            tally->peak_bytes = larger(tally->peak_bytes, step->peak_bytes);
        }
    tallies_sort(&tools);
    EACH (tally, &tools.all) {
        Cubby__BuildSummary__Tool *tool =
            message_new(arena, &cubby__build_summary__tool__descriptor);
        tool->tool = (char *)(*tally)->first;
        tool->arch = (char *)(*tally)->second;
        tool->runs = (*tally)->calls;
        tool->hits = (*tally)->hits;
        tool->duration_ms = (*tally)->duration_us / 1000;
        tool->waited_ms = (*tally)->waited_ms;
        tool->peak_bytes = (*tally)->peak_bytes;
        MESSAGE_ADD(arena, summary, steps, tool);
    }
}

static int slower_call_first(const void *left, const void *right)
{
    const Cubby__BuildCall *a = *(Cubby__BuildCall *const *)left,
                           *b = *(Cubby__BuildCall *const *)right;
    if (a->duration_us != b->duration_us)
        return a->duration_us > b->duration_us ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

struct build_calls summary_slowest_first(struct arena *arena, const struct build_calls *calls)
{
    struct build_calls sorted = {0};
    EACH (call, calls)
        PUSH(arena, &sorted, *call);
    if (sorted.count)
        qsort(sorted.items, sorted.count, sizeof(Cubby__BuildCall *), slower_call_first);
    return sorted;
}

static void add_slowest(struct arena *arena, const struct build_file *file,
                        Cubby__BuildSummary *summary)
{
    struct build_calls calls = summary_slowest_first(arena, &file->calls);
    for (size_t i = 0; i < calls.count && summary->n_slowest < MOST_UNITS; i++) {
        const Cubby__BuildCall *call = calls.items[i];
        if (call->duration_us < NOTABLE_US && !has_missed(call))
            continue;
        Cubby__BuildSummary__Unit *unit =
            message_new(arena, &cubby__build_summary__unit__descriptor);
        unit->source = (char *)summary_name_of(file, call);
        unit->output = from_root(file, call->output);
        unit->outcome = call->outcome;
        unit->reason = call->n_causes ? call->causes[0]->text : "";
        unit->duration_ms = call->duration_us / 1000;
        unit->peak_bytes = call->peak_bytes;
        unit->steps = call->steps;
        unit->n_steps = call->n_steps;
        for (size_t j = 0; j < call->n_steps; j++)
            unit->peak_bytes = larger(unit->peak_bytes, call->steps[j]->peak_bytes);
        MESSAGE_ADD(arena, summary, slowest, unit);
    }
}

Cubby__BuildSummary *summary_of(struct arena *arena, const struct build_file *file)
{
    Cubby__BuildSummary *summary = message_new(arena, &cubby__build_summary__descriptor);
    add_causes(arena, file, summary);
    add_savings(arena, file, summary);
    add_passed_through(arena, file, summary);
    add_slowest(arena, file, summary);
    add_steps(arena, file, summary);
    summary->unlisted = larger(file->head->build->calls, file->calls.count) - file->calls.count;
    return summary;
}
