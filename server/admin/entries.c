/* The methods that show results: Show, Entries and Fetches. */
#include "server/admin/methods.h"

#include "proto/entry/compiles.h"
#include "server/trust/blame.h"
#include "server/trust/exposure.h"

enum {
    MAX_PAGE_WRITES = 2500 /* A page of large compiles has fewer rows, to fit into one message. */
};

struct listing {
    struct admin_call *call;
    struct write_search search;
    struct paging page;
    struct table listed; /* The serials of the writes that have a row. */
};

static void listing_release(struct listing *listing)
{
    table_release(&listing->listed);
}

static bool list_write(void *context, const Cubby__Event *event)
{
    struct listing *listing = context;
    if (!paging_wants(&listing->page, event->serial))
        return false;
    paging_add(&listing->page, event->serial, view_entry(listing->call, event));
    return true;
}

static bool list_compile(void *context, const Cubby__Event *event)
{
    struct listing *listing = context;
    if (!paging_wants(&listing->page, event->serial))
        return false;
    if (table_get(&listing->listed, BYTES_IN(event->serial)))
        return true;
    Cubby__Entry *compile = view_compile(listing->call, event, &listing->search);
    for (size_t i = 0; i < compile->n_steps; i++)
        table_put(&listing->listed, BYTES_IN(compile->steps[i]->serial), compile);
    table_put(&listing->listed, BYTES_IN(compile->serial), compile);
    paging_add(&listing->page, compile_serial(compile), compile);
    if (listing->listed.count > MAX_PAGE_WRITES)
        paging_shorten(&listing->page);
    return true;
}

/* In a list, a target need not be one result's. */
static bool start_search(struct listing *listing, Cubby__Selection *selection, struct error *err)
{
    struct trust *trust = listing->call->trust;
    uint64_t count = 0;
    if (write_search_start(&listing->search, trust, selection, err))
        return true;
    if (!*selection->target || *selection->digest)
        return false;
    selection->digest = selection->target;
    selection->target = "";
    return write_search_start(&listing->search, trust, selection, NULL) &&
           (!write_search_count(&listing->search, false, &count) || count);
}

bool admin_entries(struct admin_call *call, struct error *err)
{
    const Cubby__EntriesRequest *request = call->message;
    Cubby__EntriesResponse *reply = call->reply;
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    AUTO(listing) listing = {.call = call};
    struct paging *page = &listing.page;
    if (request->selection)
        selection = *request->selection;
    if (!paging_start(page, call->arena, request->before, request->after, request->limit, err) ||
        !start_search(&listing, &selection, err))
        return false;
    /* A pointer stays in service when its compile is withdrawn. */
    listing.search.without_pointers =
        request->by_compile && result_state_of(selection.state) == STATE_SERVED && *selection.state;
    write_search_walk(&listing.search, page_range(page),
                      request->by_compile ? list_compile : list_write, &listing);
    paging_finish(page);
    EACH (row, &page->rows)
        MESSAGE_ADD(call->arena, reply, entries, row->item);
    reply->next = page->next;
    reply->previous = page->previous;
    reply->total = reply->n_entries;
    if (page->next || page->previous)
        reply->total_is_least =
            !write_search_count(&listing.search, request->by_compile, &reply->total);
    if (reply->total < reply->n_entries)
        reply->total = reply->n_entries;
    return true;
}

static bool add_other(void *context, const Cubby__Event *event)
{
    struct admin_call *call = context;
    Cubby__ShowResponse *reply = call->reply;
    if (event->serial != reply->entry->serial && reply->other_count++ < MAX_LISTED)
        MESSAGE_ADD(call->arena, reply, others, view_entry(call, event));
    return true;
}

bool admin_show(struct admin_call *call, struct error *err)
{
    const Cubby__ShowRequest *request = call->message;
    Cubby__ShowResponse *reply = call->reply;
    const Cubby__Event *event = view_find(call, request->target, request->serial, NULL, err);
    if (!event)
        return false;
    reply->entry = view_entry(call, event);
    view_add_details(call, reply->entry);
    reply->compile = view_compile(call, event, NULL);
    view_add_details(call, reply->compile);
    reply->exposure = view_exposure(call, event, request->skip);
    for (size_t i = 0; i < event->write->n_parents; i++) {
        const Cubby__Event *parent =
            write_of_parent(call->trust, event->write->parents[i], event->serial, call->arena);
        if (parent)
            MESSAGE_ADD(call->arena, reply, parents, view_entry(call, parent));
    }
    AUTO(result_set) causes = {0};
    blame_add_causes(&causes, call->trust, event);
    EACH (cause, &causes.members)
        view_list(call, cause, &reply->causes, &reply->n_causes);

    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    struct write_search search;
    selection.target = request->serial ? event->write->action : request->target;
    if (!write_search_start(&search, call->trust, &selection, err))
        return false;
    write_search_walk(&search, (struct ledger_query){0}, add_other, call);
    return true;
}

struct fetch_list {
    struct paging page;
    uint64_t total;
};

static bool list_fetch(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct fetch_list *list = context;
    list->total++;
    if (paging_wants(&list->page, event->serial))
        paging_add(&list->page, event->serial, message_copy(list->page.arena, &event->base));
    return true;
}

bool admin_fetches(struct admin_call *call, struct error *err)
{
    const Cubby__FetchesRequest *request = call->message;
    Cubby__FetchesResponse *reply = call->reply;
    struct fetch_list list = {0};
    const Cubby__Event *event = view_find(call, request->target, request->serial, NULL, err);
    if (!event || !paging_start(&list.page, call->arena, request->before, request->after,
                                request->limit, err))
        return false;
    AUTO(result_set) results = {0};
    exposure_add_write(&results, call->trust, event);
    exposure_complete(&results, call->trust);
    exposure_walk(&results, call->trust,
                  (struct ledger_query){FETCHES_BY_ID, .oldest_first = request->after != 0},
                  list_fetch, &list);
    paging_finish(&list.page);
    EACH (row, &list.page.rows)
        MESSAGE_ADD(call->arena, reply, fetches, row->item);
    reply->next = list.page.next;
    reply->previous = list.page.previous;
    reply->total = list.total;
    return true;
}
