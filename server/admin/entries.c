/* The methods that show results: Show, Entries and Fetches. */
#include "server/admin/methods.h"
#include "server/trust/selection.h"

#include <stdlib.h>

struct page {
    struct inquiry *inquiry;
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
    MESSAGE_ADD(page->inquiry->arena, reply, entries,
                view_entry(page->inquiry, event->serial, event->time_ms, event->write));
    return true;
}

bool admin_entries(struct inquiry *inquiry, struct error *err)
{
    const Cubby__EntriesRequest *request = inquiry->message;
    Cubby__Selection all = CUBBY__SELECTION__INIT;
    struct page page = {inquiry, inquiry->reply, page_size(request->limit)};
    return writes_select(inquiry->ns, request->selection ? request->selection : &all,
                         request->before, add_to_page, &page, err);
}

bool admin_show(struct inquiry *inquiry, struct error *err)
{
    const Cubby__ShowRequest *request = inquiry->message;
    Cubby__ShowResponse *reply = inquiry->reply;
    const Cubby__Event *event = view_find(inquiry, request->target, err);
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    Cubby__EntriesResponse all = CUBBY__ENTRIES_RESPONSE__INIT;
    selection.target = request->target;
    if (!event || !writes_select(inquiry->ns, &selection, 0, add_to_page,
                                 &(struct page){inquiry, &all, MAX_LISTED}, err))
        return false;

    reply->entry = view_entry(inquiry, event->serial, event->time_ms, event->write);
    view_add_details(inquiry, reply->entry);
    reply->exposure = view_exposure(inquiry, reply->entry);
    for (size_t i = 0; i < all.n_entries; i++)
        if (all.entries[i]->serial != event->serial)
            MESSAGE_ADD(inquiry->arena, reply, others, all.entries[i]);
    for (size_t i = 0; i < event->write->n_parents && i < MAX_LISTED; i++) {
        const Cubby__Event *parent =
            write_of_id(inquiry->ns, event->write->parents[i], inquiry->arena);
        if (parent)
            MESSAGE_ADD(inquiry->arena, reply, parents,
                        view_entry(inquiry, parent->serial, parent->time_ms, parent->write));
    }
    return true;
}

struct serials {
    struct arena *arena;
    VEC(uint64_t) all;
    size_t left;
};

static bool add_serial(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct serials *serials = context;
    PUSH(serials->arena, &serials->all, event->serial);
    return --serials->left;
}

static int newest_first(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;
    return (first < second) - (first > second);
}

bool admin_fetches(struct inquiry *inquiry, struct error *err)
{
    const Cubby__FetchesRequest *request = inquiry->message;
    Cubby__FetchesResponse *reply = inquiry->reply;
    struct ledger *ledger = inquiry->ns->trust->ledger;
    const Cubby__Event *event = view_find(inquiry, request->target, err);
    if (!event)
        return false;
    AUTO(lineage) results = {0};
    lineage_add_write(&results, event);
    lineage_add_derived(&results, inquiry->ns);

    size_t size = page_size(request->limit);
    struct serials serials = {.arena = inquiry->arena};
    EACH (member, &results.members) {
        if (*member->owner && lineage_find(&results, member->id, ""))
            continue;
        serials.left = size + 1;
        ledger_walk(ledger,
                    &(struct ledger_query){FETCHES_BY_ID, member->id, .before = request->before},
                    add_serial, &serials);
        if (serials.all.count)
            qsort(serials.all.items, serials.all.count, sizeof *serials.all.items, newest_first);
        serials.all.count = serials.all.count <= size ? serials.all.count : size + 1;
    }
    for (size_t i = 0; i < serials.all.count && i < size; i++) {
        Cubby__Event *fetch = ledger_get(ledger, serials.all.items[i], inquiry->arena);
        if (fetch)
            MESSAGE_ADD(inquiry->arena, reply, fetches, fetch);
        reply->next = serials.all.count > size ? serials.all.items[i] : 0;
    }
    return true;
}
