/* Writes and their compiles, as admins are shown them. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "proto/entry/compiles.h"
#include "server/trust/provenance.h"

Cubby__Entry *view_entry(struct admin_call *call, const Cubby__Event *event)
{
    struct trust *trust = call->trust;
    const Cubby__Write *write = event->write;
    Cubby__Entry *entry = message_new(call->arena, &cubby__entry__descriptor);
    entry->serial = event->serial;
    entry->time_ms = event->time_ms;
    entry->write = message_copy(call->arena, &write->base);
    entry->state = result_state_name(results_state(trust, event->serial, write));
    entry->report = quarantine_of_write(&trust->quarantine, write).report;
    if (!entry->report)
        entry->report = reports_about(&trust->reports, write->id);
    entry->disproved = provenance_is_disproved(trust, write->id, write_owner(write));
    return entry;
}

void view_list(struct admin_call *call, const struct result_ref *ref, Cubby__Entry ***entries,
               size_t *count)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event =
        *count < MAX_LISTED ? ledger_get(call->trust->ledger, ref->serial, &arena) : NULL;
    if (!event)
        return;
    *entries = message_grow(call->arena, *entries, *count, sizeof **entries);
    (*entries)[(*count)++] = view_entry(call, event);
}

struct members {
    struct admin_call *call;
    struct write_search *search;
    uint64_t known; /* It has matched, whatever its state has become. */
    VEC(Cubby__Entry *) all;
};

static bool add_member(void *context, const Cubby__Event *event)
{
    struct members *members = context;
    if (!members->search || event->serial == members->known ||
        write_search_matches(members->search, event))
        PUSH(members->call->arena, &members->all, view_entry(members->call, event));
    return true;
}

Cubby__Entry *view_compile(struct admin_call *call, const Cubby__Event *member,
                           struct write_search *search)
{
    struct members members = {call, search, .known = member->serial};
    compile_walk(call->trust, member, add_member, &members);
    return compiles_fold(call->arena, members.all.items, members.all.count, &(size_t){0})[0];
}

static const char *why_no_audit(struct admin_call *call, const Cubby__Entry *entry)
{
    struct error why = {0};
    enum result_kind kind = result_kind_of(entry->write->kind);
    if (!executor_check(call->executor, &why))
        return arena_strdup(call->arena, why.message);
    if (kind == KIND_POINTER)
        return "it is a list of inputs, which has nothing to rebuild";
    if (kind == KIND_ACTION || (entry->origin && entry->origin->image))
        return "";
    return arena_printf(call->arena, "its writer sent nothing to rebuild it from%s%s",
                        entry->origin ? ": " : "",
                        entry->origin ? entry->origin->no_replay_because : "");
}

struct pending_search {
    struct trust *trust;
    bool found;
};

static bool find_pending(void *context, const Cubby__Event *event)
{
    struct pending_search *search = context;
    return !(search->found = audit_queue_has(search->trust, event->serial));
}

static char *repeatability(struct admin_call *call, const Cubby__Write *write)
{
    char *answer = write->repeatable;
    for (size_t i = 0; i < write->n_parents && !text_equal(answer, "no"); i++) {
        const Cubby__Event *parent = write_of_id(call->trust, write->parents[i], call->arena);
        if (parent && *parent->write->repeatable)
            answer = parent->write->repeatable;
    }
    return answer;
}

static void add_step_writers(struct admin_call *call, Cubby__Entry *entry)
{
    AUTO(result_set) line = {0};
    struct strings writers = {0};
    result_set_add_write(&line, &(Cubby__Event){.serial = entry->serial, .write = entry->write});
    result_set_add_ancestors(&line, call->trust, 0);
    EACH (ref, &line.members) {
        AUTO(arena) arena = {0};
        const Cubby__Event *step = ledger_get(call->trust->ledger, ref->serial, &arena);
        if (step && maker_of(step->write->made_by) != MADE_BY_REBUILD &&
            !text_equal(step->write->writer, entry->write->writer) &&
            !strings_have(&writers, step->write->writer))
            strings_push(call->arena, &writers, arena_strdup(call->arena, step->write->writer));
    }
    entry->step_writers = (char **)writers.items;
    entry->n_step_writers = writers.count;
}

void view_add_details(struct admin_call *call, Cubby__Entry *entry)
{
    /* Asked first, so that an audit which ends meanwhile shows as pending or as done. It covers a
     * whole compile, whichever write it was asked for. */
    struct pending_search pending = {call->trust, false};
    compile_walk(call->trust, &(Cubby__Event){.serial = entry->serial, .write = entry->write},
                 find_pending, &pending);
    entry->audit_pending = pending.found;
    const Cubby__Event *audit =
        ledger_latest(call->trust->ledger, AUDITS_BY_ID, entry->write->id, call->arena);
    entry->origin = (Cubby__Origin *)provenance_origin(call->trust, entry->write, call->arena);
    entry->repeatable = repeatability(call, entry->write);
    entry->audit = audit ? audit->audit : NULL;
    entry->audit_ms = audit ? audit->time_ms : 0;
    entry->no_audit_because = (char *)why_no_audit(call, entry);
    add_step_writers(call, entry);
}

struct pick {
    uint64_t serial;
    int rank;
    size_t seen;
    const struct identity *caller;
    const struct strings *sources;
};

static bool rank(void *context, const Cubby__Event *event)
{
    struct pick *pick = context;
    const Cubby__Write *write = event->write;
    if (*write_owner(write) && pick->caller->role != ROLE_ADMIN &&
        !text_equal(write->writer, pick->caller->name))
        return true;
    enum placement placed = placement_of(write->placed);
    int rank = 1 + 8 * (pick->sources && strings_have(pick->sources, write->id)) +
               4 * (placed == PLACED_SHARED) + 2 * (placed == PLACED_OWN) +
               (result_kind_of(write->kind) == KIND_MANIFEST);
    if (rank > pick->rank) {
        pick->serial = event->serial;
        pick->rank = rank;
    }
    return ++pick->seen < 100 * (size_t)MAX_LISTED;
}

Cubby__Event *view_find(struct admin_call *call, const char *target, uint64_t serial,
                        const struct strings *sources, struct error *err)
{
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    struct write_search search;
    struct pick pick = {.caller = call->caller, .sources = sources};
    selection.target = (char *)target;
    selection.serial = serial;
    if (!*target && !serial) {
        error_set(err, ERR_INVALID, "a key is needed");
        return NULL;
    }
    if (!write_search_start(&search, call->trust, &selection, err))
        return NULL;
    write_search_walk(&search, (struct ledger_query){0}, rank, &pick);
    Cubby__Event *event = ledger_get(call->trust->ledger, pick.serial, call->arena);
    if (!event)
        error_set(err, ERR_NOT_FOUND, "the ledger has no key, id or file %s", target);
    return event;
}
