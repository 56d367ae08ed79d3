/* What cubbyctl asks a server, answered from a bucket. */
#include "client/ctl/catalog.h"

#include "common/text.h"

enum {
    USUAL_PAGE = 50,
    MAX_LISTED = 100
};

static bool list_entries(struct ctl *ctl, const Cubby__EntriesRequest *request,
                         Cubby__EntriesResponse *reply, struct error *err)
{
    struct catalog catalog;
    struct listed_entries chosen = {0};
    if (!catalog_read(&catalog, ctl, request->selection, err) ||
        !catalog_select(&catalog, &chosen, err))
        return false;
    size_t size = request->limit ? request->limit : USUAL_PAGE;
    EACH (listed, &chosen) {
        Cubby__Entry *view = (*listed)->view;
        if (request->before && view->serial >= request->before)
            continue;
        /* Entries with one serial share a page. */
        if (reply->n_entries >= size && view->serial != reply->entries[size - 1]->serial) {
            reply->next = reply->entries[size - 1]->serial;
            break;
        }
        MESSAGE_ADD(ctl->arena, reply, entries, view);
    }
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

static void add_relatives(const struct catalog *catalog, const struct listed *shown,
                          Cubby__ShowResponse *reply)
{
    struct arena *arena = catalog->arena;
    Cubby__Exposure *exposure = reply->exposure = message_new(arena, &cubby__exposure__descriptor);
    exposure->readers_unknown = true;
    EACH (item, &catalog->all) {
        Cubby__Entry *view = (*item)->view;
        if (*item == shown)
            continue;
        if (has_parent(shown, *item) && reply->n_parents < MAX_LISTED)
            MESSAGE_ADD(arena, reply, parents, view);
        if (has_parent(*item, shown) && exposure->derived_count++ < MAX_LISTED)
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
    if (!catalog_read(&catalog, ctl, &selection, err) || !catalog_select(&catalog, &chosen, err))
        return false;
    const struct listed *best = NULL;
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
        if (matches && *item != best && reply->n_others < MAX_LISTED)
            MESSAGE_ADD(ctl->arena, reply, others, (*item)->view);
    }
    add_relatives(&catalog, best, reply);
    return true;
}

static struct bytes event_of(struct arena *arena, const struct known_decision *known)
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
    decision.selected = (uint32_t)decision.n_ids;
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.serial = known->position;
    event.time_ms = from->time_ms;
    event.what_case = CUBBY__EVENT__WHAT_DECISION;
    event.decision = &decision;
    return message_bytes(arena, &event.base);
}

static bool list_decisions(struct ctl *ctl, const Cubby__LogRequest *request,
                           Cubby__LogResponse *reply, struct error *err)
{
    struct signed_bucket *bucket = remote_bucket(ctl->remote);
    if (arguments_get(&ctl->args, "--verify"))
        return FAIL(err, ERR_UNSUPPORTED,
                    "a bucket's decisions have no hash chain: their signature is checked whenever "
                    "they are read");
    if (!signed_bucket_read_decisions(bucket, &ctl->wait, err))
        return false;
    const struct known_decisions *all = &bucket->decisions.set.all;
    size_t left =
        request->before && request->before <= all->count ? request->before - 1 : all->count;
    for (; left && reply->n_events < (request->limit ? request->limit : USUAL_PAGE); left--)
        MESSAGE_ADD(ctl->arena, reply, events,
                    field_of(event_of(ctl->arena, all->items[left - 1])));
    reply->next = left ? left + 1 : 0;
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
