/* Results and their readers, as admins are shown them. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "server/trust/provenance.h"
#include "server/trust/selection.h"

Cubby__Entry *view_entry(struct admin_call *call, uint64_t serial, int64_t time_ms,
                         const Cubby__Write *write)
{
    struct trust *trust = call->trust;
    Cubby__Entry *entry = message_new(call->arena, &cubby__entry__descriptor);
    entry->serial = serial;
    entry->time_ms = time_ms;
    entry->write = copy_message(call->arena, &write->base);
    entry->state = result_state_name(results_state(call->trust, serial, write));
    entry->report = quarantine_of_write(&trust->quarantine, write).report;
    if (!entry->report)
        entry->report = reports_about(&trust->reports, write->id);
    return entry;
}

Cubby__Entry *view_member(struct admin_call *call, const struct result_ref *ref)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_get(call->trust->ledger, ref->serial, &arena);
    return event ? view_entry(call, event->serial, event->time_ms, event->write) : NULL;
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

void view_add_details(struct admin_call *call, Cubby__Entry *entry)
{
    const Cubby__Event *audit =
        ledger_latest(call->trust->ledger, AUDITS_BY_ID, entry->write->id, call->arena);
    entry->origin = (Cubby__Origin *)provenance_origin(call->trust, entry->write, call->arena);
    entry->repeatable = repeatability(call, entry->write);
    entry->audit = audit ? audit->audit : NULL;
    entry->audit_ms = audit ? audit->time_ms : 0;
}

struct census {
    struct arena *arena;
    Cubby__Exposure *exposure;
    struct table seen;
    const char *owner; /* Of the result, and so its only reader. */
};

static bool count_fetch(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct census *census = context;
    struct arena *arena = census->arena;
    const Cubby__Fetch *fetch = event->fetch;
    if (*census->owner && !text_equal(census->owner, fetch->reader))
        return true;
    AUTO_FREE char *name = xprintf("%s %s %s", fetch->reader, fetch->peer, fetch->host);
    Cubby__Reader *reader = table_get(&census->seen, bytes_of(name));
    if (!reader) {
        reader = message_new(arena, &cubby__reader__descriptor);
        reader->reader = arena_strdup(arena, fetch->reader);
        reader->peer = arena_strdup(arena, fetch->peer);
        reader->host = arena_strdup(arena, fetch->host);
        reader->first_ms = event->time_ms;
        table_put(&census->seen, bytes_of(arena_strdup(arena, name)), reader);
        if (census->exposure->reader_count++ < MAX_LISTED)
            MESSAGE_ADD(arena, census->exposure, readers, reader);
    }
    reader->first_ms = event->time_ms < reader->first_ms ? event->time_ms : reader->first_ms;
    reader->last_ms = event->time_ms > reader->last_ms ? event->time_ms : reader->last_ms;
    reader->count++;
    return true;
}

void view_readers(struct admin_call *call, const struct result_set *results,
                  Cubby__Exposure *exposure)
{
    struct census census = {.arena = call->arena, .exposure = exposure};
    EACH (ref, &results->members) {
        census.owner = ref->owner;
        if (!*ref->owner || !result_set_find(results, ref->id, ""))
            ledger_walk(call->trust->ledger, &(struct ledger_query){FETCHES_BY_ID, .term = ref->id},
                        count_fetch, &census);
    }
    table_release(&census.seen);
}

struct listing {
    struct admin_call *call;
    Cubby__Exposure *exposure;
    uint64_t except;
};

static bool list_write(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct listing *listing = context;
    if (event->serial != listing->except)
        MESSAGE_ADD(listing->call->arena, listing->exposure, by_writer,
                    view_entry(listing->call, event->serial, event->time_ms, event->write));
    return listing->exposure->n_by_writer < MAX_LISTED;
}

Cubby__Exposure *view_exposure(struct admin_call *call, const Cubby__Entry *entry)
{
    struct ledger *ledger = call->trust->ledger;
    Cubby__Exposure *exposure = message_new(call->arena, &cubby__exposure__descriptor);
    AUTO(result_set) results = {0};
    result_set_add(&results,
                   (struct result_ref){entry->write->id, entry->serial, write_owner(entry->write)});
    result_set_add_derived(&results, call->trust);
    view_readers(call, &results, exposure);
    exposure->derived_count = results.members.count - 1;
    for (size_t i = 1; i < results.members.count && i <= MAX_LISTED; i++) {
        Cubby__Entry *derived = view_member(call, &results.members.items[i]);
        if (derived)
            MESSAGE_ADD(call->arena, exposure, derived, derived);
    }

    struct ledger_query by_writer = {WRITES_BY_WRITER, .term = entry->write->writer};
    ledger_walk(ledger, &by_writer, list_write, &(struct listing){call, exposure, entry->serial});
    uint64_t count = ledger_count(ledger, &by_writer);
    exposure->by_writer_count = count ? count - 1 : 0;
    return exposure;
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
    int rank = 1 + 8 * strings_have(pick->sources, write->id) + 4 * (placed == PLACED_SHARED) +
               2 * (placed == PLACED_OWN) + (result_kind_of(write->kind) == KIND_MANIFEST);
    if (rank > pick->rank) {
        pick->serial = event->serial;
        pick->rank = rank;
    }
    return ++pick->seen < 100 * (size_t)MAX_LISTED;
}

Cubby__Event *view_find(struct admin_call *call, const char *target, struct error *err)
{
    return view_find_disputed(call, target, &(struct strings){0}, err);
}

Cubby__Event *view_find_disputed(struct admin_call *call, const char *target,
                                 const struct strings *sources, struct error *err)
{
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    struct pick pick = {.caller = call->caller, .sources = sources};
    selection.target = (char *)target;
    if (!*target)
        error_set(err, ERR_INVALID, "a key is needed");
    if (!*target || !writes_select(call->trust, &selection, 0, rank, &pick, err))
        return NULL;
    Cubby__Event *event = ledger_get(call->trust->ledger, pick.serial, call->arena);
    if (!event)
        error_set(err, ERR_NOT_FOUND, "the ledger has no key, id or file %s", target);
    return event;
}
