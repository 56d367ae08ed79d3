/* The method Log: the decisions and reports, as they were hashed. */
#include "server/admin/methods.h"

#include "proto/entry/selection.h"

enum {
    PAGE_BYTES = 2 << 20
};

struct log_page {
    struct paging page;
    const char *digest;
    size_t bytes;
    uint64_t total;
};

static bool add_line(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct log_page *log = context;
    if (!paging_wants(&log->page, event->serial))
        return false;
    if (!event_has_digest(event, packed, log->digest))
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
    log->total += event_has_digest(event, packed, log->digest);
    return true;
}

bool admin_log(struct admin_call *call, struct error *err)
{
    const Cubby__LogRequest *request = call->message;
    Cubby__LogResponse *reply = call->reply;
    struct ledger *ledger = call->trust->ledger;
    struct log_page log = {.digest = request->digest};
    if (!selection_check_digits(request->digest, err) ||
        !paging_start(&log.page, call->arena, request->before, request->after, request->limit, err))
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
