/* Who holds a result. Every page gets its answer from here, so that they all say the same. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "server/trust/exposure.h"
#include "server/trust/provenance.h"

#include <stdlib.h>

/* Machines, told apart by identity, address and claimed host. */
struct holders {
    struct admin_call *call;
    struct table by_name;
    VEC(Cubby__Reader *) all;
};

static void holders_release(struct holders *holders)
{
    table_release(&holders->by_name);
}

static void count_holder(struct holders *holders, const char *identity, const char *peer,
                         const char *host, int64_t time_ms)
{
    struct arena *arena = holders->call->arena;
    AUTO_FREE char *name = xprintf("%s %s %s", identity, peer, host);
    Cubby__Reader *holder = table_get(&holders->by_name, bytes_of(name));
    if (!holder) {
        holder = message_new(arena, &cubby__reader__descriptor);
        holder->reader = arena_strdup(arena, identity);
        holder->peer = arena_strdup(arena, peer);
        holder->host = arena_strdup(arena, host);
        holder->first_ms = time_ms;
        table_put(&holders->by_name, bytes_of(arena_strdup(arena, name)), holder);
        PUSH(arena, &holders->all, holder);
    }
    holder->first_ms = time_ms < holder->first_ms ? time_ms : holder->first_ms;
    holder->last_ms = time_ms > holder->last_ms ? time_ms : holder->last_ms;
    holder->count++;
}

static bool count_fetch(void *holders, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    count_holder(holders, event->fetch->reader, event->fetch->peer, event->fetch->host,
                 event->time_ms);
    return true;
}

static bool count_write(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    AUTO(arena) arena = {0};
    struct holders *holders = context;
    const Cubby__Write *write = event->write;
    const Cubby__Origin *origin = provenance_origin(holders->call->trust, write, &arena);
    if (maker_of(write->made_by) != MADE_BY_REBUILD && result_kind_of(write->kind) != KIND_POINTER)
        count_holder(holders, write->writer, write->peer, origin ? origin->host : "",
                     event->time_ms);
    return true;
}

static int by_name(const void *left, const void *right)
{
    const Cubby__Reader *first = *(Cubby__Reader *const *)left,
                        *second = *(Cubby__Reader *const *)right;
    int order = strcmp(first->reader, second->reader);
    order = order ? order : strcmp(first->host, second->host);
    return order ? order : strcmp(first->peer, second->peer);
}

static Cubby__Reader **holders_from(struct holders *holders, uint64_t skip, size_t *count)
{
    if (skip >= holders->all.count)
        return NULL;
    qsort(holders->all.items, holders->all.count, sizeof *holders->all.items, by_name);
    *count = holders->all.count - skip < MAX_LISTED ? holders->all.count - skip : MAX_LISTED;
    return holders->all.items + skip;
}

void view_readers(struct admin_call *call, struct result_set *results, uint64_t skip,
                  Cubby__Exposure *exposure)
{
    AUTO(holders) readers = {.call = call};
    exposure_complete(results, call->trust);
    exposure_walk(results, call->trust, (struct ledger_query){.index = FETCHES_BY_ID}, count_fetch,
                  &readers);
    exposure->readers = holders_from(&readers, skip, &exposure->n_readers);
    exposure->reader_count = readers.all.count;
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

static void add_by_writer(struct admin_call *call, const Cubby__Event *event,
                          Cubby__Exposure *exposure)
{
    struct ledger *ledger = call->trust->ledger;
    struct ledger_query query = {WRITES_BY_WRITER, .term = event->write->writer};
    ledger_walk(ledger, &query, list_write, &(struct listing){call, exposure, event->serial});
    uint64_t count = ledger_count(ledger, &query);
    exposure->by_writer_count = count ? count - 1 : 0;
}

static void add_results(struct admin_call *call, const Cubby__Event *event,
                        const struct result_set *results, uint64_t skip, Cubby__Exposure *exposure)
{
    AUTO(result_set) derived = {0};
    result_set_add_write(&derived, event);
    result_set_add_derived(&derived, call->trust, 0);
    for (size_t i = 1; i < derived.members.count; i++)
        if (exposure->derived_count++ >= skip)
            view_list(call, &derived.members.items[i], &exposure->derived, &exposure->n_derived);
    EACH (ref, &results->members)
        if (!result_set_find(&derived, ref->id, ref->owner) && exposure->related_count++ >= skip)
            view_list(call, ref, &exposure->related, &exposure->n_related);
}

Cubby__Exposure *view_exposure(struct admin_call *call, const Cubby__Event *event, uint64_t skip)
{
    Cubby__Exposure *exposure = message_new(call->arena, &cubby__exposure__descriptor);
    AUTO(result_set) results = {0};
    AUTO(holders) writers = {.call = call};
    exposure_add_write(&results, call->trust, event);
    view_readers(call, &results, skip, exposure);
    exposure_walk(&results, call->trust, (struct ledger_query){.index = WRITES_BY_ID}, count_write,
                  &writers);
    exposure->writers = holders_from(&writers, skip, &exposure->n_writers);
    exposure->writer_count = writers.all.count;
    add_results(call, event, &results, skip, exposure);
    add_by_writer(call, event, exposure);
    return exposure;
}
