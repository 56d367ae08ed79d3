/* The method Log: the decisions and reports, as they were hashed. */
#include "server/admin/methods.h"

#include "proto/entry/selection.h"

enum {
    PAGE_BYTES = 2 << 20
};

struct log_page {
    struct paging page;
    const char *digest;
    struct table ids; /* Of the results that have the digest. A decision lists only ids. */
    size_t bytes;
    uint64_t total;
};

static void log_page_release(struct log_page *log)
{
    table_release(&log->ids);
}

static bool add_id(void *context, const Cubby__Event *event)
{
    struct log_page *log = context;
    table_put(&log->ids, bytes_of(arena_strdup(log->page.arena, event->write->id)), log);
    return true;
}

static bool find_ids(struct log_page *log, struct trust *trust, struct error *err)
{
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    struct write_search search;
    selection.digest = (char *)log->digest;
    if (!write_search_start(&search, trust, &selection, err))
        return false;
    if (*log->digest && !search.digest_in_origin)
        write_search_walk(&search, (struct ledger_query){0}, add_id, log);
    return true;
}

static bool matches(const struct log_page *log, const Cubby__Event *event, struct bytes packed)
{
    bool is_decision = event->what_case == CUBBY__EVENT__WHAT_DECISION;
    for (size_t i = 0; is_decision && log->ids.count && i < event->decision->n_ids; i++)
        if (table_get(&log->ids, bytes_of(event->decision->ids[i])))
            return true;
    return event_has_digest(event, packed, log->digest);
}

static bool add_line(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct log_page *log = context;
    if (!paging_wants(&log->page, event->serial))
        return false;
    if (!matches(log, event, packed))
        return true;
    struct bytes *copy = NEW(log->page.arena, struct bytes);
    *copy = arena_bytes(log->page.arena, packed);
    paging_add(&log->page, event->serial, copy);
    if (log->bytes > PAGE_BYTES)
        paging_shorten(&log->page);
    log->bytes += packed.size;
    return true;
}

static bool count_line(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct log_page *log = context;
    log->total += matches(log, event, packed);
    return true;
}

bool admin_log(struct admin_call *call, struct error *err)
{
    const Cubby__LogRequest *request = call->message;
    Cubby__LogResponse *reply = call->reply;
    struct ledger *ledger = call->trust->ledger;
    AUTO(log_page) log = {.digest = request->digest};
    if (!paging_start(&log.page, call->arena, request->before, request->after, request->limit,
                      err) ||
        !find_ids(&log, call->trust, err))
        return false;
    struct ledger_query all = {.index = DECISIONS}, query = page_range(&log.page);
    query.index = DECISIONS;
    ledger_walk(ledger, &query, add_line, &log);
    paging_finish(&log.page);
    EACH (row, &log.page.rows)
        MESSAGE_ADD(call->arena, reply, events, field_of(*(struct bytes *)row->item));
    reply->next = log.page.next;
    reply->previous = log.page.previous;
    if (*request->digest)
        ledger_walk(ledger, &all, count_line, &log);
    reply->total = *request->digest ? log.total : ledger_count(ledger, &all);
    return true;
}
