#include "server/trust/reach.h"

#include "common/text.h"
#include "proto/entry/selection.h"
#include "server/trust/blame.h"
#include "server/trust/provenance.h"

#include <stdlib.h>

struct choice {
    struct reach *reach;
    struct result_set vouched; /* Those that somebody other than a contributor wrote too. */
    bool only_pointers;        /* While adding a compile. */
    bool has_object;
    const char *owner; /* The contributor whose row is named, if one is. */
};

static void choice_release(struct choice *choice)
{
    result_set_release(&choice->vouched);
}

static bool is_pointer(const Cubby__Event *event)
{
    return result_kind_of(event->write->kind) == KIND_POINTER;
}

/* Agreeing with a stored result, or rebuilding it, is no reason to withdraw it. */
static bool choose(void *context, const Cubby__Event *event)
{
    struct choice *choice = context;
    struct result_set *chosen = &choice->reach->results;
    const struct decision *decision = choice->reach->decision;
    const Cubby__Write *write = event->write;
    bool has_target = selection_has_target(decision->selection);
    if (has_target ? placement_of(write->placed) == PLACED_RIVAL &&
                         maker_of(write->made_by) == MADE_BY_REBUILD
                   : placement_of(write->placed) == PLACED_SAME)
        return true;
    /* Whatever has a revoked write's id now is another write's. */
    struct restriction restriction = quarantine_of_write(&choice->reach->trust->quarantine, write);
    if (!has_target && restriction.revoked > event->serial)
        return true;
    choice->has_object |= !is_pointer(event);
    /* A target means the result, whoever has it. A contributor's row is that one's copy alone. */
    if (decision->selection->serial && *write_owner(write) && decision->verb != VERB_RELEASE)
        choice->owner = arena_strdup(&chosen->arena, write->writer);
    bool everyones = has_target && !*decision->selection->writer && !choice->owner;
    if (!everyones || decision->verb == VERB_RELEASE)
        result_set_add_write(chosen, event);
    if (!everyones)
        return true;
    result_set_add(chosen, (struct result_ref){write->id, event->serial, .owner = ""});
    /* The write that stands for it says what it was built from. A contributor's is the last
     * choice. */
    if (!*write_owner(write) && !result_set_find(&choice->vouched, write->id, "")) {
        result_set_find(chosen, write->id, "")->serial = event->serial;
        result_set_add_write(&choice->vouched, event);
    }
    return true;
}

/* A pointer also leads to the objects of other versions of the headers. So it is withdrawn only if
 * it is named, and released with its compile. */
static bool choose_of_compile(void *context, const Cubby__Event *event)
{
    struct choice *choice = context;
    bool wanted =
        is_pointer(event) ? choice->reach->decision->verb == VERB_RELEASE : !choice->only_pointers;
    return !wanted || choose(choice, event);
}

static void choose_compiles(struct choice *choice, size_t first)
{
    struct reach *reach = choice->reach;
    for (size_t i = first, end = reach->results.members.count; i < end; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event =
            ledger_get(reach->trust->ledger, reach->results.members.items[i].serial, &arena);
        choice->only_pointers = event && !is_pointer(event) && !reach->decision->whole_compile;
        if (event && (!choice->only_pointers || reach->decision->verb == VERB_RELEASE))
            compile_walk(reach->trust, event, choose_of_compile, choice);
    }
}

static bool add_write(void *set, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    if (placement_of(event->write->placed) != PLACED_SAME)
        result_set_add_write(set, event);
    return true;
}

static bool add_if_listed(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct reach *reach = context;
    bool listed = table_get(&reach->ids, bytes_of(event->write->id));
    for (size_t i = 0; i < event->write->n_parents; i++)
        listed |= table_get(&reach->ids, bytes_of(event->write->parents[i])) != NULL;
    return !listed || add_write(&reach->results, event, packed);
}

/* At first there are fewer ids than writes to look at, and later more. */
static void add_listed(struct reach *reach, struct ledger_query query)
{
    struct ledger *ledger = reach->trust->ledger;
    if (reach->ids.count) {
        query.index = WRITES;
        ledger_walk(ledger, &query, add_if_listed, reach);
        return;
    }
    EACH (id, &reach->decision->ids) {
        table_put(&reach->ids, bytes_of(*id), reach);
        query.term = *id;
        query.index = WRITES_BY_ID;
        ledger_walk(ledger, &query, add_write, &reach->results);
        query.index = WRITES_BY_PARENT;
        ledger_walk(ledger, &query, add_write, &reach->results);
    }
}

struct step_search {
    struct result_set *results;
    const char *writer;
    bool found;
};

static bool add_if_by_writer(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct step_search *search = context;
    if ((search->found = write_is_by(event->write, search->writer)))
        result_set_add_write(search->results, event);
    return !search->found;
}

/* The steps behind the results from `first`. Where a writer is named, only its own. A contributor's
 * row takes its own copies, and the shared steps of which it has none. */
static void add_steps(const struct choice *choice, size_t first)
{
    struct reach *reach = choice->reach;
    struct result_set *results = &reach->results;
    const Cubby__Selection *selection = reach->decision->selection;
    const char *named = selection && reach->decision->verb != VERB_RELEASE ? selection->writer : "";
    if (!*named && !choice->owner) {
        result_set_add_ancestors(results, reach->trust, first);
        return;
    }
    AUTO(result_set) line = {0};
    for (size_t i = first; i < results->members.count; i++)
        result_set_add(&line, results->members.items[i]);
    size_t own = line.members.count;
    result_set_add_ancestors(&line, reach->trust, 0);
    for (size_t i = own; i < line.members.count; i++) {
        struct result_ref step = line.members.items[i];
        struct step_search search = {results, *named ? named : choice->owner, false};
        ledger_walk(reach->trust->ledger,
                    &(struct ledger_query){WRITES_BY_ID, step.id, .before = results->before},
                    add_if_by_writer, &search);
        if (!search.found && !*named)
            result_set_add(results, step);
    }
}

/* Adds the results that the decision names, among the writes after the horizon. */
static void add_named(struct choice *choice)
{
    struct reach *reach = choice->reach;
    const struct decision *decision = reach->decision;
    struct result_set *results = &reach->results;
    struct ledger_query query = {.after = reach->horizon, .before = results->before};
    size_t first = results->members.count;
    if (decision->write)
        result_set_add_write(results, decision->write);
    else if (decision->selection)
        write_search_walk(&reach->search, query, choose, choice);
    else
        add_listed(reach, query);
    if (!first)
        reach->selected = results->members.count;
    if (decision->selection && selection_has_target(decision->selection))
        choose_compiles(choice, first);
    if (decision->with_ancestors)
        add_steps(choice, first);
    for (size_t i = first; i < results->members.count; i++)
        results->members.items[i].named = true;
}

bool reach_find(struct reach *reach, struct trust *trust, const struct decision *decision,
                struct error *err)
{
    *reach = (struct reach){.trust = trust, .decision = decision};
    uint64_t horizon = write_newest_serial(trust);
    reach->results.before = horizon + 1;
    AUTO(choice) choice = {.reach = reach};
    if (decision->selection && !write_search_start(&reach->search, trust, decision->selection, err))
        return false;
    add_named(&choice);
    if (decision->selection && decision->verb == VERB_QUARANTINE && reach->selected &&
        !choice.has_object)
        return FAIL(err, ERR_INVALID, LONE_POINTER);
    result_set_add_derived(&reach->results, trust, 0);
    reach->horizon = horizon;
    return true;
}

static bool is_taken(const struct reach *reach, const char *id, const char *owner)
{
    const struct result_ref *ref = result_set_find(&reach->results, id, owner);
    return ref && ref->taken;
}

/* The sum of the quarantines of its parents that would outlast the release. */
static struct restriction lasting_on_parents(const struct reach *reach,
                                             const struct result_ref *ref)
{
    AUTO(arena) arena = {0};
    struct restriction sum = {0};
    const Cubby__Event *event = ledger_get(reach->trust->ledger, ref->serial, &arena);
    for (size_t i = 0; event && i < event->write->n_parents; i++) {
        const char *parent = event->write->parents[i];
        for (const char *const *owner = LIST("", ref->owner); *owner; owner++) {
            struct restriction one = quarantine_find(&reach->trust->quarantine, parent, *owner);
            bool lasts = one.quarantined && !is_taken(reach, parent, *owner);
            sum.quarantined |= lasts;
            sum.proven |= lasts && one.proven;
        }
    }
    return sum;
}

static bool is_disproved(const struct reach *reach, const struct result_ref *ref)
{
    return provenance_is_disproved(reach->trust, ref->id, ref->owner);
}

static bool changes(const struct reach *reach, const struct result_ref *ref)
{
    const struct decision *decision = reach->decision;
    struct restriction restriction =
        quarantine_find(&reach->trust->quarantine, ref->id, ref->owner);
    if (decision->verb == VERB_RELEASE)
        return restriction.quarantined &&
               (ref->named || (!restriction.named && !lasting_on_parents(reach, ref).quarantined &&
                               (reach->disproved.count || !is_disproved(reach, ref))));
    if (decision->verb == VERB_REVOKE)
        return restriction.quarantined || !restriction_revokes(&restriction, ref->serial);
    if (!restriction.quarantined)
        return !restriction_revokes(&restriction, ref->serial);
    return ref->named && (!restriction.named || (decision->proven && !restriction.proven));
}

/* Returns whether it took any. */
static bool take(struct reach *reach, bool named)
{
    struct places *taken = named ? &reach->named : &reach->derived;
    size_t before = taken->count;
    for (size_t i = reach->weighed; i < reach->results.members.count; i++) {
        struct result_ref *ref = &reach->results.members.items[i];
        if (ref->named == named && !ref->taken && (ref->taken = changes(reach, ref))) {
            ref->revoked_before =
                quarantine_find(&reach->trust->quarantine, ref->id, ref->owner).revoked;
            PUSH(&reach->results.arena, taken, i);
        }
    }
    return taken->count > before;
}

/* The server releases only what a rebuild has just confirmed, or what no audit speaks against. */
static void note_disproved(struct reach *reach, const struct places *taken)
{
    for (size_t i = 0; reach->decision->actor && i < taken->count; i++) {
        const struct result_ref *ref = &reach->results.members.items[taken->items[i]];
        if (is_disproved(reach, ref) || lasting_on_parents(reach, ref).proven)
            PUSH(&reach->results.arena, &reach->disproved, taken->items[i]);
    }
}

static void weigh_release(struct reach *reach)
{
    take(reach, true);
    note_disproved(reach, &reach->named);
    /* Releasing one result can free another that came earlier in the list. */
    while (take(reach, false)) {
    }
    note_disproved(reach, &reach->derived);
}

static bool add_rival(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct reach *reach = context;
    struct restriction restriction = quarantine_of_write(&reach->trust->quarantine, event->write);
    if (placement_of(event->write->placed) != PLACED_RIVAL || !restriction.quarantined ||
        !restriction.named)
        return true;
    AUTO(result_set) causes = {0};
    blame_add_causes(&causes, reach->trust, event);
    if (!causes.members.count)
        result_set_add_write(&reach->rivals, event);
    return true;
}

static void find_rivals(struct reach *reach, const struct result_ref *ref)
{
    AUTO(arena) arena = {0};
    struct trust *trust = reach->trust;
    const Cubby__Event *event =
        ref->taken && !*ref->owner && quarantine_find(&trust->quarantine, ref->id, "").report
            ? ledger_get(trust->ledger, ref->serial, &arena)
            : NULL;
    const Cubby__Event *holder = event ? results_holder(trust, event->write->action, &arena) : NULL;
    if (event && (!holder || is_taken(reach, holder->write->id, "")))
        ledger_walk(trust->ledger,
                    &(struct ledger_query){WRITES_BY_ACTION, .term = event->write->action},
                    add_rival, reach);
}

static void forget_freed(struct reach *reach)
{
    if (reach->freed)
        result_set_release(&reach->freed->results);
    free_at(&reach->freed);
}

/* A rival is held for contradicting a result. Once that one is revoked, it may be written again. */
static void free_rivals(struct reach *reach)
{
    static const struct decision release = {.verb = VERB_RELEASE};
    for (size_t i = reach->weighed; i < reach->results.members.count; i++)
        find_rivals(reach, &reach->results.members.items[i]);
    if (!reach->rivals.members.count)
        return;
    forget_freed(reach);
    struct reach *freed = reach->freed = xcalloc(1, sizeof *freed);
    *freed = (struct reach){.trust = reach->trust, .decision = &release};
    AUTO(result_set) all = {0};
    EACH (rival, &reach->rivals.members)
        if (!is_taken(reach, rival->id, ""))
            result_set_add(&all, (struct result_ref){rival->id, rival->serial, "", .named = true});
    result_set_add_derived(&all, reach->trust, 0);
    EACH (ref, &all.members)
        if (!is_taken(reach, ref->id, ref->owner))
            result_set_add(&freed->results, *ref);
    weigh_release(freed);
}

void reach_weigh(struct reach *reach)
{
    if (reach->decision->verb == VERB_RELEASE) {
        weigh_release(reach);
    } else {
        bool named = take(reach, true), derived = take(reach, false);
        if ((named || derived) && reach->decision->verb == VERB_REVOKE)
            free_rivals(reach);
    }
    reach->weighed = reach->results.members.count;
}

struct catching_up {
    struct reach *reach;
    size_t writes;
};

static bool add_if_derived(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct catching_up *catching_up = context;
    struct result_set *results = &catching_up->reach->results;
    catching_up->writes++;
    for (size_t i = 0; i < event->write->n_parents; i++)
        if (result_set_find(results, event->write->parents[i], "") ||
            result_set_find(results, event->write->parents[i], write_owner(event->write)))
            return add_write(results, event, packed);
    return true;
}

size_t reach_catch_up(struct reach *reach)
{
    uint64_t horizon = write_newest_serial(reach->trust);
    if (horizon <= reach->horizon)
        return 0;
    reach->results.before = horizon + 1;
    AUTO(choice) choice = {.reach = reach};
    struct catching_up catching_up = {reach, 0};
    reach->results.renews_after = reach->horizon;
    add_named(&choice);
    ledger_walk(reach->trust->ledger,
                &(struct ledger_query){WRITES, .after = reach->horizon, .before = horizon + 1},
                add_if_derived, &catching_up);
    result_set_add_derived(&reach->results, reach->trust, reach->weighed);
    reach->horizon = horizon;
    reach_weigh(reach);
    return catching_up.writes;
}

void reach_release(struct reach *reach)
{
    forget_freed(reach);
    table_release(&reach->ids);
    result_set_release(&reach->rivals);
    result_set_release(&reach->results);
}

size_t reach_count(const struct reach *reach)
{
    return reach ? reach->named.count + reach->derived.count : 0;
}

const struct result_ref *reach_at(const struct reach *reach, size_t index)
{
    size_t named = reach->named.count;
    return &reach->results.members.items[index < named ? reach->named.items[index]
                                                       : reach->derived.items[index - named]];
}

const char *reach_digest(const struct reach *reach, struct arena *arena)
{
    struct hasher hasher;
    hasher_start(&hasher);
    for (; reach; reach = reach->freed) {
        preview_add(&hasher, verb_name(reach->decision->verb));
        for (size_t i = 0; i < reach_count(reach); i++) {
            preview_add(&hasher, reach_at(reach, i)->id);
            preview_add(&hasher, reach_at(reach, i)->owner);
        }
    }
    return preview_finish(&hasher, arena);
}
