/* What cubbyctl asks a server, answered from a bucket. */
#include "client/ctl/catalog.h"

#include "common/text.h"
#include "proto/entry/compiles.h"
#include "proto/entry/paging.h"
#include "proto/entry/selection.h"

enum {
    MAX_LISTED = 100
};

static Cubby__Entry **views_of(struct arena *arena, const struct listed_entries *entries)
{
    Cubby__Entry **views = arena_alloc(arena, entries->count * sizeof *views);
    for (size_t i = 0; i < entries->count; i++)
        views[i] = entries->items[i]->view;
    return views;
}

/* A pointer stays in service when its compile is withdrawn. */
static void drop_pointers(struct listed_entries *entries)
{
    size_t kept = 0;
    EACH (listed, entries)
        if (result_kind_of((*listed)->view->write->kind) != KIND_POINTER)
            entries->items[kept++] = *listed;
    entries->count = kept;
}

static bool list_entries(struct ctl *ctl, const Cubby__EntriesRequest *request,
                         Cubby__EntriesResponse *reply, struct error *err)
{
    struct catalog catalog;
    struct listed_entries chosen = {0};
    struct paging page;
    if (!paging_start(&page, ctl->arena, request->before, request->after, request->limit, err) ||
        !catalog_read(&catalog, ctl, request->selection, err) ||
        !catalog_search(&catalog, &chosen, err))
        return false;
    if (request->by_compile &&
        text_equal(catalog.selection->state, result_state_name(STATE_SERVED)))
        drop_pointers(&chosen);
    size_t count = chosen.count;
    Cubby__Entry **rows = views_of(ctl->arena, &chosen);
    if (request->by_compile)
        rows = compiles_fold(ctl->arena, rows, chosen.count, &count);
    for (size_t i = 0; i < count; i++) {
        Cubby__Entry *row = rows[request->after ? count - 1 - i : i];
        paging_add(&page, compile_serial(row), row);
    }
    paging_finish(&page);
    EACH (row, &page.rows)
        MESSAGE_ADD(ctl->arena, reply, entries, row->item);
    reply->next = page.next;
    reply->previous = page.previous;
    reply->total = count;
    return true;
}

/* A person means the whole compile rather than its last step, and what is served most of all. */
static int rank(const struct listed *listed)
{
    return listed->accepted * 4 + listed->placed * 2 +
           (result_kind_of(listed->view->write->kind) == KIND_MANIFEST);
}

static bool has_parent(const struct listed *child, const struct listed *parent)
{
    for (size_t i = 1; i < child->query.ids.count; i++)
        if (digest_equal(&child->query.ids.items[i], parent->query.ids.items))
            return true;
    return false;
}

static void add_relatives(const struct catalog *catalog, const struct listed *shown, uint64_t skip,
                          Cubby__ShowResponse *reply)
{
    struct arena *arena = catalog->arena;
    Cubby__Exposure *exposure = reply->exposure = message_new(arena, &cubby__exposure__descriptor);
    exposure->readers_unknown = true;
    EACH (item, &catalog->all) {
        Cubby__Entry *view = (*item)->view;
        if (*item == shown)
            continue;
        if (has_parent(shown, *item))
            MESSAGE_ADD(arena, reply, parents, view);
        if (has_parent(*item, shown) && exposure->derived_count++ >= skip &&
            exposure->n_derived < MAX_LISTED)
            MESSAGE_ADD(arena, exposure, derived, view);
        if (text_equal(view->write->writer, shown->view->write->writer) &&
            exposure->by_writer_count++ < MAX_LISTED)
            MESSAGE_ADD(arena, exposure, by_writer, view);
    }
}

static bool show(struct ctl *ctl, const Cubby__ShowRequest *request, Cubby__ShowResponse *reply,
                 struct error *err)
{
    struct catalog catalog;
    struct listed_entries chosen = {0};
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    selection.target = request->target;
    selection.serial = request->serial;
    if (!catalog_read(&catalog, ctl, &selection, err) || !catalog_select(&catalog, &chosen, err))
        return false;
    struct listed *best = NULL;
    EACH (listed, &chosen)
        best = !best || rank(*listed) > rank(best) ? *listed : best;
    AUTO(object) object = {0};
    struct signed_entry entry;
    if (!best || !listed_read(&catalog, best, &object, ctl->arena, &entry, err))
        return false;

    reply->entry = best->view;
    if (entry.statement->origin.len)
        reply->entry->origin = message_unpack(ctl->arena, &cubby__origin__descriptor,
                                              field_bytes(entry.statement->origin), NULL);
    /* Its rivals too, though they have other files. */
    EACH (item, &catalog.all) {
        bool matches = digest_equal(&(*item)->action, &best->action);
        EACH (listed, &chosen)
            matches |= *listed == *item;
        if (matches && *item != best && reply->other_count++ < MAX_LISTED)
            MESSAGE_ADD(ctl->arena, reply, others, (*item)->view);
    }
    struct listed_entries compile = catalog_compile_of(&catalog, best);
    reply->compile =
        compiles_fold(ctl->arena, views_of(ctl->arena, &compile), compile.count, &(size_t){0})[0];
    add_relatives(&catalog, best, request->skip, reply);
    return true;
}

/* NULL if it lacks the digits. */
static struct bytes *event_of(struct arena *arena, const struct known_decision *known,
                              const char *digits)
{
    const Cubby__BucketDecision *from = known->message;
    Cubby__Decision decision = CUBBY__DECISION__INIT;
    decision.actor = from->actor;
    decision.verb = from->verb;
    decision.subject = from->subject;
    decision.note = from->note;
    for (size_t i = 0; i < from->n_ids; i++)
        if (from->ids[i].len == HASH_SIZE)
            MESSAGE_ADD(arena, &decision, ids, hex_of(arena, from->ids[i].data));
    decision.changed = from->changed;
    decision.selected = (uint32_t)decision.n_ids;
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.serial = known->position;
    event.time_ms = from->time_ms;
    event.what_case = CUBBY__EVENT__WHAT_DECISION;
    event.decision = &decision;
    struct bytes *packed = NEW(arena, struct bytes);
    *packed = message_bytes(arena, &event.base);
    return event_has_digest(&event, *packed, digits) ? packed : NULL;
}

static bool list_decisions(struct ctl *ctl, const Cubby__LogRequest *request,
                           Cubby__LogResponse *reply, struct error *err)
{
    struct signed_bucket *bucket = remote_bucket(ctl->remote);
    if (arguments_get(&ctl->args, "--verify"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "a bucket's decisions have no hash chain: their signature is checked whenever "
                    "they are read");
    struct paging page;
    if (!selection_check_digits(request->digest, err) ||
        !paging_start(&page, ctl->arena, request->before, request->after, request->limit, err) ||
        !signed_bucket_read_decisions(bucket, &ctl->wait, err))
        return false;
    EACH (known, &bucket->decisions.set.all) {
        struct bytes *packed = event_of(ctl->arena, *known, request->digest);
        reply->total += packed != NULL;
        if (packed)
            paging_add(&page, (*known)->position, packed);
    }
    paging_finish(&page);
    EACH (row, &page.rows)
        MESSAGE_ADD(ctl->arena, reply, events, field_of(*(struct bytes *)row->item));
    reply->next = page.next;
    reply->previous = page.previous;
    return true;
}

bool bucket_call(struct ctl *ctl, const char *method, const void *request, void *reply,
                 struct error *err)
{
    if (text_equal(method, "Entries"))
        return list_entries(ctl, request, reply, err);
    if (text_equal(method, "Show"))
        return show(ctl, request, reply, err);
    if (text_equal(method, "Act"))
        return bucket_act(ctl, request, reply, err);
    if (text_equal(method, "Log"))
        return list_decisions(ctl, request, reply, err);
    return FAIL(err, ERR_UNSUPPORTED, NEEDS_SERVER);
}
