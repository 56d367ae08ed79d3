/* Queries of the ledger. */
#include "storage/ledger/internal.h"

#include "storage/ledger/fetch_cursor.h"

enum {
    PAGE_SIZE = 1024
};

/* A query finds locations a page at a time, and reads their events with no lock held. One for
 * fetches also has a second source: the history has only those that release 0.1.0 wrote. */
struct cursor {
    struct ledger *ledger;
    bool in_chain, waits, ended;
    bool incomplete; /* Because it did not wait. */
    struct term term;
    struct range range;
    struct locations page;
    size_t next;
    struct history_reader reader;
    struct fetch_cursor fetches;
};

static uint64_t serial_at(struct ledger *ledger, int64_t time_ms)
{
    return timeline_serial_at(&ledger->timeline, time_ms < 0                  ? 0
                                                 : time_ms > INT64_MAX / 1000 ? INT64_MAX
                                                                              : time_ms * 1000);
}

/* Ends at the newest event of this moment, so that a visitor that appends comes to an end. Reading
 * the clock for that also brings the dates up to a step that it has just made. */
static struct range range_of(struct ledger *ledger, const struct ledger_query *query)
{
    struct range range = {query->after, timeline_next(&ledger->timeline), query->oldest_first};
    uint64_t first = query->since_ms ? serial_at(ledger, query->since_ms) : 0;
    uint64_t end = query->until_ms && query->until_ms < INT64_MAX
                       ? serial_at(ledger, query->until_ms + 1)
                       : UINT64_MAX;
    if (query->before && query->before < range.before)
        range.before = query->before;
    if (end < range.before)
        range.before = end;
    if (first > range.after)
        range.after = first - 1;
    return range;
}

static void cursor_start(struct cursor *cursor, struct ledger *ledger,
                         const struct ledger_query *query, size_t page_size)
{
    *cursor = (struct cursor){.ledger = ledger,
                              .in_chain = query->index == DECISIONS,
                              .waits = !query->at_once,
                              .term = term_of(query->index, query->term),
                              .range = range_of(ledger, query),
                              .page = {xcalloc(page_size, sizeof(struct location)), 0, page_size}};
    if (query->index == FETCHES_BY_ID || query->index == ANONYMOUS_FETCHES_BY_ID)
        fetch_cursor_start(&cursor->fetches, &ledger->fetches, query->term ? query->term : "",
                           cursor->range, query->index == ANONYMOUS_FETCHES_BY_ID);
}

static void cursor_release(struct cursor *cursor)
{
    free_at(&cursor->page.items);
    history_reader_release(&cursor->reader);
    fetch_cursor_release(&cursor->fetches);
}

static bool turn_page(struct cursor *cursor)
{
    struct locations *page = &cursor->page;
    struct range *range = &cursor->range;
    if (cursor->ended || range->after >= range->before)
        return false;
    if (cursor->in_chain) {
        HOLD(&cursor->ledger->chain_lock);
        chain_find(&cursor->ledger->chain, *range, page);
    } else {
        cursor->incomplete |=
            !event_index_find(&cursor->ledger->index, &cursor->term, *range, cursor->waits, page);
    }
    cursor->next = 0;
    cursor->ended = page->count < page->limit;
    if (page->count)
        *(range->oldest_first ? &range->after : &range->before) =
            page->items[page->count - 1].serial;
    return page->count;
}

static Cubby__Event *dated(struct ledger *ledger, Cubby__Event *event)
{
    if (event)
        event->time_ms = ledger_time_of(ledger, event->serial);
    return event;
}

/* Steps over events that are damaged. */
static Cubby__Event *cursor_next(struct cursor *cursor, struct arena *arena, struct bytes *packed)
{
    struct ledger *ledger = cursor->ledger;
    for (;;) {
        const struct posting *fetch = fetch_cursor_peek(&cursor->fetches);
        bool located = cursor->next < cursor->page.count || turn_page(cursor);
        struct location location = cursor->page.items[located ? cursor->next : 0];
        *packed = (struct bytes){"", 0};
        if (fetch && (!located || (fetch->serial < location.serial) == cursor->range.oldest_first))
            return dated(ledger, fetch_cursor_take(&cursor->fetches, arena));
        if (!located)
            return NULL;
        cursor->next++;
        struct segment_frame frame;
        bool whole = cursor->in_chain
                         ? chain_read(&ledger->chain, location, arena, &frame)
                         : history_read(&ledger->history, &cursor->reader, location, arena, &frame);
        Cubby__Event *event = whole ? segment_event(&frame, arena, packed) : NULL;
        if (event)
            return dated(ledger, event);
    }
}

void ledger_walk(struct ledger *ledger, const struct ledger_query *query, ledger_visit_fn *visit,
                 void *context)
{
    AUTO(cursor) cursor = {0};
    cursor_start(&cursor, ledger, query, PAGE_SIZE);
    for (bool more = true; more;) {
        AUTO(arena) arena = {0};
        struct bytes packed;
        const Cubby__Event *event = cursor_next(&cursor, &arena, &packed);
        more = event && visit(context, event, packed);
    }
}

uint64_t ledger_count(struct ledger *ledger, const struct ledger_query *query)
{
    AUTO(cursor) cursor = {0};
    cursor_start(&cursor, ledger, query, PAGE_SIZE);
    uint64_t count = 0;
    while (turn_page(&cursor))
        count += cursor.page.count;
    for (; fetch_cursor_peek(&cursor.fetches); count++)
        fetch_cursor_skip(&cursor.fetches);
    return count;
}

Cubby__Event *ledger_first(struct ledger *ledger, const struct ledger_query *query,
                           struct arena *arena)
{
    AUTO(cursor) cursor = {0};
    cursor_start(&cursor, ledger, query, 1);
    struct bytes packed;
    return cursor_next(&cursor, arena, &packed);
}

Cubby__Event *ledger_latest(struct ledger *ledger, enum ledger_index index, const char *term,
                            struct arena *arena)
{
    return ledger_first(ledger, &(struct ledger_query){.index = index, .term = term}, arena);
}

static Cubby__Event *get_from_history(struct ledger *ledger, const struct ledger_query *query,
                                      struct arena *arena)
{
    AUTO(cursor) cursor = {0};
    cursor_start(&cursor, ledger, query, 1);
    struct bytes packed;
    struct segment_frame frame;
    Cubby__Event *event = cursor_next(&cursor, arena, &packed);
    if (!event && cursor.incomplete &&
        history_search(&ledger->history, query->after + 1, arena, &frame))
        event = dated(ledger, segment_event(&frame, arena, &packed));
    return event;
}

Cubby__Event *ledger_get(struct ledger *ledger, uint64_t serial, struct arena *arena)
{
    if (!serial || serial == UINT64_MAX)
        return NULL;
    struct ledger_query query = {DECISIONS, .after = serial - 1, .before = serial + 1,
                                 .at_once = true};
    Cubby__Event *event = ledger_first(ledger, &query, arena);
    query.index = (enum ledger_index)EVERY_EVENT;
    return event ? event : get_from_history(ledger, &query, arena);
}
