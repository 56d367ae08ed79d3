#include "server/admin/fleet.h"

#include "common/text.h"
#include "server/core/usage.h"

#include <stdlib.h>

enum {
    MAX_TOOLCHAINS = 1000,
    MAX_RUNNERS = 200 * 1000,
    MAX_USERS_LISTED = 1000,
    RUNNERS_PER_PAGE = 100,
};

/* One runner's use of something, by the serials of the events that tell of it. */
struct use {
    Cubby__Runner *runner;
    uint64_t first, last;
};

struct uses {
    struct use *items;
    size_t count, capacity;
    struct table places; /* By the runner's name, from 1. */
};

struct fleet_toolchain {
    Cubby__Toolchain *message;
    struct uses uses;
};

struct installation {
    Cubby__FleetPart *message;
    struct uses uses, current;
};

/* An installation's place in the toolchains of one kind, such as gcc's in those for CUDA. */
struct slot {
    const char *place;
    struct installation *installation;
    struct uses uses, current;
};

static Cubby__Runner *runner_named(struct fleet *fleet, const char *name)
{
    Cubby__Runner *runner = table_get(&fleet->runners, bytes_of(name));
    if (runner || fleet->runners.count == MAX_RUNNERS) {
        fleet->is_cut |= !runner;
        return runner;
    }
    runner = message_new(fleet->call->arena, &cubby__runner__descriptor);
    runner->name = arena_strdup(fleet->call->arena, name);
    table_put(&fleet->runners, bytes_of(runner->name), runner);
    return runner;
}

static struct use *use_by(const struct uses *uses, const Cubby__Runner *runner)
{
    uintptr_t place = (uintptr_t)table_get(&uses->places, bytes_of(runner->name));
    return place ? &uses->items[place - 1] : NULL;
}

static void add_use(struct fleet *fleet, struct uses *uses, struct use more)
{
    struct use *use = use_by(uses, more.runner);
    if (!use) {
        PUSH(fleet->call->arena, uses, more);
        table_put(&uses->places, bytes_of(more.runner->name), (void *)(uintptr_t)uses->count);
        return;
    }
    use->first = more.first < use->first ? more.first : use->first;
    use->last = more.last > use->last ? more.last : use->last;
}

static void add_toolchain(struct fleet *fleet, const Cubby__Event *event,
                          const Cubby__Toolchain *more)
{
    AUTO(arena) scratch = {0};
    struct arena *arena = fleet->call->arena;
    const char *name = usage_toolchain_name(&scratch, more);
    struct fleet_toolchain *toolchain = table_get(&fleet->toolchains, bytes_of(name));
    if (!toolchain && fleet->in_order.count == MAX_TOOLCHAINS) {
        fleet->is_cut = true;
        return;
    }
    if (!toolchain) {
        Cubby__Toolchain parts = CUBBY__TOOLCHAIN__INIT;
        parts.parts = more->parts;
        parts.n_parts = more->n_parts;
        parts.first_seen_ms = more->first_seen_ms ? more->first_seen_ms : event->time_ms;
        toolchain = NEW(arena, struct fleet_toolchain);
        toolchain->message = message_copy(arena, &parts.base);
        table_put(&fleet->toolchains, bytes_of(arena_strdup(arena, name)), toolchain);
        PUSH(arena, &fleet->in_order, toolchain);
    }
    toolchain->message->compiles = usage_sum(toolchain->message->compiles, more->compiles);
    toolchain->message->last_seen_ms = more->last_seen_ms;
    for (size_t i = 0; i < more->n_users; i++) {
        Cubby__Runner *runner = runner_named(fleet, more->users[i]);
        if (runner)
            add_use(fleet, &toolchain->uses, (struct use){runner, event->serial, event->serial});
    }
}

void fleet_add(struct fleet *fleet, const Cubby__Event *usage)
{
    for (size_t i = 0; i < usage->usage->n_toolchains; i++)
        add_toolchain(fleet, usage, usage->usage->toolchains[i]);
    for (size_t i = 0; i < usage->usage->n_runners; i++) {
        const Cubby__Runner *more = usage->usage->runners[i];
        Cubby__Runner *runner = runner_named(fleet, more->name);
        if (!runner)
            continue;
        runner->hits = usage_sum(runner->hits, more->hits);
        runner->partial = usage_sum(runner->partial, more->partial);
        runner->misses = usage_sum(runner->misses, more->misses);
        runner->last_seen_ms = usage->time_ms;
    }
}

static int64_t first_seen(struct fleet *fleet, const char *name, int64_t in_range_ms)
{
    struct trust *trust = fleet->call->trust;
    int64_t time_ms = usage_log_first_seen(&trust->usage, trust->ledger, name);
    return time_ms ? time_ms : in_range_ms;
}

static bool has_hash(const struct installation *installation, const char *digits)
{
    for (size_t i = 0; i < installation->message->n_forms; i++)
        if (text_starts(installation->message->forms[i]->hash, digits))
            return true;
    return false;
}

/* Other programs of the same version are another language's. The same ones with another hash are
 * another build's. */
static bool has_room_for(const struct installation *installation, const Cubby__Part *form)
{
    const Cubby__FleetPart *part = installation->message;
    for (size_t i = 0; i < part->n_forms; i++)
        if (text_equal(part->forms[i]->programs, form->programs))
            return false;
    return text_equal(part->name, form->name) && text_equal(part->version, form->version);
}

static size_t count_common(const struct uses *left, const struct uses *right)
{
    size_t count = 0;
    EACH (use, left)
        count += use_by(right, use->runner) != NULL;
    return count;
}

static struct installation *
installation_of(struct fleet *fleet, const struct fleet_toolchain *toolchain, Cubby__Part *form)
{
    struct arena *arena = fleet->call->arena;
    struct installation *best = NULL;
    EACH (known, &fleet->installations)
        if (has_hash(*known, form->hash) && text_equal((*known)->message->name, form->name))
            return *known;
    EACH (known, &fleet->installations)
        if (has_room_for(*known, form) &&
            (!best || count_common(&toolchain->uses, &(*known)->uses) >
                          count_common(&toolchain->uses, &best->uses)))
            best = *known;
    int64_t first_ms = first_seen(fleet, form->hash, toolchain->message->first_seen_ms);
    if (!best) {
        best = NEW(arena, struct installation);
        best->message = message_new(arena, &cubby__fleet_part__descriptor);
        best->message->name = form->name;
        best->message->version = form->version;
        PUSH(arena, &fleet->installations, best);
    }
    if (!best->message->n_forms || first_ms < best->message->first_seen_ms)
        best->message->first_seen_ms = first_ms;
    MESSAGE_ADD(arena, best->message, forms, form);
    return best;
}

/* Its parts' names, and whether its compiler is gcc or clang. */
static const char *kind_of(struct arena *arena, const Cubby__Toolchain *toolchain)
{
    struct strings words = {0};
    for (size_t i = 0; i < toolchain->n_parts; i++) {
        const Cubby__Part *part = toolchain->parts[i];
        strings_push(arena, &words, part->name);
        if (text_equal(part->name, "host compiler"))
            strings_push(arena, &words,
                         arena_copy(arena, part->version, strcspn(part->version, "0123456789")));
    }
    return strings_join(arena, &words, "\n");
}

static struct slot *slot_of(struct fleet *fleet, const char *place,
                            struct installation *installation)
{
    EACH (known, &fleet->slots)
        if ((*known)->installation == installation && text_equal((*known)->place, place))
            return *known;
    struct slot *slot = NEW(fleet->call->arena, struct slot);
    *slot = (struct slot){place, .installation = installation};
    PUSH(fleet->call->arena, &fleet->slots, slot);
    return slot;
}

static void take_apart(struct fleet *fleet, const struct fleet_toolchain *toolchain)
{
    struct arena *arena = fleet->call->arena;
    const Cubby__Toolchain *whole = toolchain->message;
    const char *kind = kind_of(arena, whole);
    for (size_t i = 0; i < whole->n_parts; i++) {
        struct installation *installation = installation_of(fleet, toolchain, whole->parts[i]);
        struct slot *slot = slot_of(fleet, arena_printf(arena, "%zu %s", i, kind), installation);
        Cubby__FleetPart *part = installation->message;
        part->compiles = usage_sum(part->compiles, whole->compiles);
        if (part->last_seen_ms < whole->last_seen_ms)
            part->last_seen_ms = whole->last_seen_ms;
        EACH (use, &toolchain->uses) {
            add_use(fleet, &installation->uses, *use);
            add_use(fleet, &slot->uses, *use);
        }
    }
}

struct slots {
    struct slot **items;
    size_t count;
};

static bool has_changed(const struct slots *rivals, const struct use *use)
{
    EACH (rival, rivals) {
        const struct use *later = use_by(&(*rival)->uses, use->runner);
        if (later && later->first >= use->last && later->last > use->last)
            return true;
    }
    return false;
}

/* The one that the most runners use now, and of equals the older. */
static const struct slot *find_usual(struct fleet *fleet, const struct slots *rivals)
{
    const struct slot *usual = rivals->items[0];
    EACH (item, rivals) {
        struct slot *slot = *item;
        EACH (use, &slot->uses)
            if (!has_changed(rivals, use)) {
                add_use(fleet, &slot->current, *use);
                add_use(fleet, &slot->installation->current, *use);
            }
        if (slot->current.count > usual->current.count ||
            (slot->current.count == usual->current.count &&
             slot->installation->message->first_seen_ms <
                 usual->installation->message->first_seen_ms))
            usual = slot;
    }
    return usual;
}

static void mark_unusual(struct fleet *fleet, const struct slots *rivals)
{
    struct arena *arena = fleet->call->arena;
    const struct slot *usual = find_usual(fleet, rivals);
    EACH (slot, rivals) {
        Cubby__FleetPart *part = (*slot)->installation->message;
        /* Two compilers that the same runners all use are both usual. */
        if (!(*slot)->current.count ||
            count_common(&(*slot)->current, &usual->current) == usual->current.count)
            continue;
        part->unusual = true;
        char *name = arena_printf(arena, "%s %s", part->name, part->version);
        EACH (use, &(*slot)->current) {
            Cubby__Runner *runner = use->runner;
            struct strings known = {(const char **)runner->unusual, runner->n_unusual, 0};
            if (!strings_have(&known, name))
                MESSAGE_ADD(arena, runner, unusual, name);
        }
    }
}

static int by_place(const void *left, const void *right)
{
    return strcmp((*(struct slot *const *)left)->place, (*(struct slot *const *)right)->place);
}

static int by_name_and_age(const void *left, const void *right)
{
    const Cubby__FleetPart *first = *(Cubby__FleetPart *const *)left,
                           *second = *(Cubby__FleetPart *const *)right;
    int order = strcmp(first->name, second->name);
    return order ? order
                 : (first->first_seen_ms > second->first_seen_ms) -
                       (first->first_seen_ms < second->first_seen_ms);
}

static void describe_parts(struct fleet *fleet, Cubby__OverviewResponse *reply)
{
    EACH (toolchain, &fleet->in_order)
        take_apart(fleet, *toolchain);
    if (!fleet->slots.count)
        return;
    struct slot **slots = fleet->slots.items;
    qsort(slots, fleet->slots.count, sizeof *slots, by_place);
    for (size_t start = 0, end = 0; start < fleet->slots.count; start = end) {
        while (end < fleet->slots.count && text_equal(slots[end]->place, slots[start]->place))
            end++;
        mark_unusual(fleet, &(struct slots){slots + start, end - start});
    }
    EACH (installation, &fleet->installations) {
        Cubby__FleetPart *part = (*installation)->message;
        part->runners = (*installation)->uses.count;
        part->current_runners = (*installation)->current.count;
        MESSAGE_ADD(fleet->call->arena, reply, parts, part);
    }
    qsort(reply->parts, reply->n_parts, sizeof *reply->parts, by_name_and_age);
}

static int most_used_first(const void *left, const void *right)
{
    uint64_t first = (*(Cubby__Toolchain *const *)left)->compiles,
             second = (*(Cubby__Toolchain *const *)right)->compiles;
    return (first < second) - (first > second);
}

static void describe_toolchains(struct fleet *fleet, Cubby__OverviewResponse *reply)
{
    struct arena *arena = fleet->call->arena;
    EACH (toolchain, &fleet->in_order) {
        Cubby__Toolchain *message = (*toolchain)->message;
        struct strings users = {0};
        EACH (use, &(*toolchain)->uses)
            strings_push(arena, &users, use->runner->name);
        strings_sort(&users);
        message->users = (char **)users.items;
        message->n_users = users.count < MAX_USERS_LISTED ? users.count : MAX_USERS_LISTED;
        message->user_count = users.count;
        message->first_seen_ms =
            first_seen(fleet, usage_toolchain_name(arena, message), message->first_seen_ms);
        MESSAGE_ADD(arena, reply, toolchains, message);
    }
    if (reply->n_toolchains)
        qsort(reply->toolchains, reply->n_toolchains, sizeof *reply->toolchains, most_used_first);
}

static double hit_rate(const Cubby__Runner *runner)
{
    uint64_t compiles = runner->hits + runner->partial + runner->misses;
    return compiles ? (double)runner->hits / (double)compiles : 1;
}

static int worst_first(const void *left, const void *right)
{
    const Cubby__Runner *first = *(Cubby__Runner *const *)left,
                        *second = *(Cubby__Runner *const *)right;
    int order = !first->n_unusual - !second->n_unusual;
    if (!order)
        order = (hit_rate(first) > hit_rate(second)) - (hit_rate(first) < hit_rate(second));
    return order ? order : strcmp(first->name, second->name);
}

static void describe_runners(struct fleet *fleet, const Cubby__OverviewRequest *request,
                             Cubby__OverviewResponse *reply)
{
    const struct uses *users = NULL;
    EACH (installation, &fleet->installations)
        if (has_hash(*installation, request->part))
            users = &(*installation)->uses;
    VEC(Cubby__Runner *) runners = {0};
    size_t cursor = 0;
    for (Cubby__Runner *runner; (runner = table_next(&fleet->runners, &cursor));)
        if (!*request->part || (users && use_by(users, runner)))
            PUSH(fleet->call->arena, &runners, runner);
    reply->runner_count = runners.count;
    if (request->skip >= runners.count)
        return;
    qsort(runners.items, runners.count, sizeof *runners.items, worst_first);
    size_t left = runners.count - request->skip;
    reply->runners = runners.items + request->skip;
    reply->n_runners = left < RUNNERS_PER_PAGE ? left : RUNNERS_PER_PAGE;
}

void fleet_describe(struct fleet *fleet, const Cubby__OverviewRequest *request,
                    Cubby__OverviewResponse *reply)
{
    describe_parts(fleet, reply);
    describe_toolchains(fleet, reply);
    describe_runners(fleet, request, reply);
    reply->fleet_is_cut = fleet->is_cut;
}

void fleet_release(struct fleet *fleet)
{
    EACH (toolchain, &fleet->in_order)
        table_release(&(*toolchain)->uses.places);
    EACH (installation, &fleet->installations) {
        table_release(&(*installation)->uses.places);
        table_release(&(*installation)->current.places);
    }
    EACH (slot, &fleet->slots) {
        table_release(&(*slot)->uses.places);
        table_release(&(*slot)->current.places);
    }
    table_release(&fleet->toolchains);
    table_release(&fleet->runners);
}
