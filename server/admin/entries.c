/* The methods that show results: Show, Entries and Fetches. */
#include "server/admin/methods.h"
#include "server/trust/selection.h"

#include <stdlib.h>

struct page {
    struct admin_call *call;
    Cubby__EntriesResponse *reply;
    size_t size;
};

static bool add_to_page(void *context, const Cubby__Event *event)
{
    struct page *page = context;
    Cubby__EntriesResponse *reply = page->reply;
    if (reply->n_entries == page->size) {
        reply->next = reply->entries[page->size - 1]->serial;
        return false;
    }
    MESSAGE_ADD(page->call->arena, reply, entries, view_entry(page->call, event));
    return true;
}

bool admin_entries(struct admin_call *call, struct error *err)
{
    const Cubby__EntriesRequest *request = call->message;
    Cubby__Selection all = CUBBY__SELECTION__INIT;
    struct page page = {call, call->reply, page_size(request->limit)};
    return writes_select(call->trust, request->selection ? request->selection : &all,
                         request->before, add_to_page, &page, err);
}

bool admin_show(struct admin_call *call, struct error *err)
{
    const Cubby__ShowRequest *request = call->message;
    Cubby__ShowResponse *reply = call->reply;
    const Cubby__Event *event = view_find(call, request->target, NULL, err);
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    Cubby__EntriesResponse all = CUBBY__ENTRIES_RESPONSE__INIT;
    selection.target = request->target;
    if (!event || !writes_select(call->trust, &selection, 0, add_to_page,
                                 &(struct page){call, &all, MAX_LISTED}, err))
        return false;

    reply->entry = view_entry(call, event);
    view_add_details(call, reply->entry);
    reply->exposure = view_exposure(call, reply->entry);
    for (size_t i = 0; i < all.n_entries; i++)
        if (all.entries[i]->serial != event->serial)
            MESSAGE_ADD(call->arena, reply, others, all.entries[i]);
    for (size_t i = 0; i < event->write->n_parents && i < MAX_LISTED; i++) {
        const Cubby__Event *parent =
            write_of_id(call->trust, event->write->parents[i], call->arena);
        if (parent)
            MESSAGE_ADD(call->arena, reply, parents, view_entry(call, parent));
    }
    return true;
}

struct serials {
    struct arena *arena;
    VEC(Cubby__Event *) all;
    size_t left;
};

static bool add_serial(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct serials *serials = context;
    PUSH(serials->arena, &serials->all, copy_message(serials->arena, &event->base));
    return --serials->left;
}

static int newest_first(const void *left, const void *right)
{
    uint64_t first = (*(Cubby__Event *const *)left)->serial,
             second = (*(Cubby__Event *const *)right)->serial;
    return (first < second) - (first > second);
}

bool admin_fetches(struct admin_call *call, struct error *err)
{
    const Cubby__FetchesRequest *request = call->message;
    Cubby__FetchesResponse *reply = call->reply;
    struct ledger *ledger = call->trust->ledger;
    const Cubby__Event *event = view_find(call, request->target, NULL, err);
    if (!event)
        return false;
    AUTO(result_set) results = {0};
    result_set_add_write(&results, event);
    result_set_add_derived(&results, call->trust);

    size_t size = page_size(request->limit);
    struct serials serials = {.arena = call->arena};
    EACH (ref, &results.members) {
        if (*ref->owner && result_set_find(&results, ref->id, ""))
            continue;
        serials.left = size + 1;
        ledger_walk(ledger,
                    &(struct ledger_query){FETCHES_BY_ID, ref->id, .before = request->before},
                    add_serial, &serials);
        if (serials.all.count)
            qsort(serials.all.items, serials.all.count, sizeof *serials.all.items, newest_first);
        serials.all.count = serials.all.count <= size ? serials.all.count : size + 1;
    }
    for (size_t i = 0; i < serials.all.count && i < size; i++) {
        MESSAGE_ADD(call->arena, reply, fetches, serials.all.items[i]);
        reply->next = serials.all.count > size ? serials.all.items[i]->serial : 0;
    }
    return true;
}
