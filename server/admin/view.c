/* Results and their readers, as admins are shown them. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "server/trust/provenance.h"
#include "server/trust/selection.h"

Cubby__Entry *view_entry(struct admin_call *call, const Cubby__Event *event)
{
    struct trust *trust = call->trust;
    const Cubby__Write *write = event->write;
    Cubby__Entry *entry = message_new(call->arena, &cubby__entry__descriptor);
    entry->serial = event->serial;
    entry->time_ms = event->time_ms;
    entry->write = copy_message(call->arena, &write->base);
    entry->state = result_state_name(results_state(trust, event->serial, write));
    entry->report = quarantine_of_write(&trust->quarantine, write).report;
    if (!entry->report)
        entry->report = reports_about(&trust->reports, write->id);
    return entry;
}

Cubby__Entry **view_entries(struct admin_call *call, const struct result_set *set, size_t first,
                            size_t *count)
{
    Cubby__Entry **entries = arena_alloc(call->arena, MAX_LISTED * sizeof *entries);
    for (size_t i = first; i < set->members.count && i < first + MAX_LISTED; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event =
            ledger_get(call->trust->ledger, set->members.items[i].serial, &arena);
        if (event)
            entries[(*count)++] = view_entry(call, event);
    }
    return entries;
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

struct reader_count {
    struct arena *arena;
    Cubby__Exposure *exposure;
    struct table seen;
    const char *owner; /* Of the result, and so its only reader. */
};

static bool count_fetch(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct reader_count *count = context;
    struct arena *arena = count->arena;
    const Cubby__Fetch *fetch = event->fetch;
    if (*count->owner && !text_equal(count->owner, fetch->reader))
        return true;
    AUTO_FREE char *name = xprintf("%s %s %s", fetch->reader, fetch->peer, fetch->host);
    Cubby__Reader *reader = table_get(&count->seen, bytes_of(name));
    if (!reader) {
        reader = message_new(arena, &cubby__reader__descriptor);
        reader->reader = arena_strdup(arena, fetch->reader);
        reader->peer = arena_strdup(arena, fetch->peer);
        reader->host = arena_strdup(arena, fetch->host);
        reader->first_ms = event->time_ms;
        table_put(&count->seen, bytes_of(arena_strdup(arena, name)), reader);
        if (count->exposure->reader_count++ < MAX_LISTED)
            MESSAGE_ADD(arena, count->exposure, readers, reader);
    }
    reader->first_ms = event->time_ms < reader->first_ms ? event->time_ms : reader->first_ms;
    reader->last_ms = event->time_ms > reader->last_ms ? event->time_ms : reader->last_ms;
    reader->count++;
    return true;
}

void view_readers(struct admin_call *call, const struct result_set *results,
                  Cubby__Exposure *exposure)
{
    struct reader_count count = {.arena = call->arena, .exposure = exposure};
    EACH (ref, &results->members) {
        count.owner = ref->owner;
        if (!*ref->owner || !result_set_find(results, ref->id, ""))
            ledger_walk(call->trust->ledger, &(struct ledger_query){FETCHES_BY_ID, .term = ref->id},
                        count_fetch, &count);
    }
    table_release(&count.seen);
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
                    view_entry(listing->call, event));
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
    exposure->derived = view_entries(call, &results, 1, &exposure->n_derived);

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
    int rank = 1 + 8 * (pick->sources && strings_have(pick->sources, write->id)) +
               4 * (placed == PLACED_SHARED) + 2 * (placed == PLACED_OWN) +
               (result_kind_of(write->kind) == KIND_MANIFEST);
    if (rank > pick->rank) {
        pick->serial = event->serial;
        pick->rank = rank;
    }
    return ++pick->seen < 100 * (size_t)MAX_LISTED;
}

Cubby__Event *view_find(struct admin_call *call, const char *target, const struct strings *sources,
                        struct error *err)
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
