/* Queries. They find places a page at a time, and read events with no lock held. */
#include "storage/ledger/private.h"

#include "common/sync.h"

enum {
    PAGE_SIZE = 1024
};

struct cursor {
    struct ledger *ledger;
    bool in_chain, ended;
    struct term term;
    struct span span;
    struct places page;
    size_t next;
    struct history_reader reader;
};

static uint64_t serial_at(int64_t time_ms)
{
    return time_ms < 0 ? 0 : time_ms > INT64_MAX / 1000 ? INT64_MAX : (uint64_t)time_ms * 1000;
}

/* Ends at the newest event of this moment, so that a visitor that appends comes to an end. */
static struct span span_of(struct ledger *ledger, const struct ledger_query *query)
{
    HOLD(&ledger->history.lock);
    struct span span = {query->after, ledger->history.serial + 1, query->oldest_first};
    if (query->before && query->before < span.before)
        span.before = query->before;
    if (query->until_ms && serial_at(query->until_ms) + 1000 < span.before)
        span.before = serial_at(query->until_ms) + 1000;
    if (serial_at(query->since_ms) > span.after)
        span.after = serial_at(query->since_ms) - 1;
    return span;
}

static struct cursor cursor_start(struct ledger *ledger, const struct ledger_query *query,
                                  size_t page_size)
{
    return (struct cursor){.ledger = ledger,
                           .in_chain = query->index == DECISIONS,
                           .term = term_of(query->index, query->term),
                           .span = span_of(ledger, query),
                           .page = {xcalloc(page_size, sizeof(struct place)), 0, page_size}};
}

static void cursor_release(struct cursor *cursor)
{
    free_at(&cursor->page.items);
    history_reader_release(&cursor->reader);
}

static bool turn_page(struct cursor *cursor)
{
    struct places *page = &cursor->page;
    struct span *span = &cursor->span;
    if (cursor->ended || span->after >= span->before)
        return false;
    if (cursor->in_chain) {
        HOLD(&cursor->ledger->chain_lock);
        chain_find(&cursor->ledger->chain, *span, page);
    } else {
        catalog_find(&cursor->ledger->catalog, &cursor->term, *span, page);
    }
    cursor->next = 0;
    cursor->ended = page->count < page->limit;
    if (page->count)
        *(span->oldest_first ? &span->after : &span->before) = page->items[page->count - 1].serial;
    return page->count;
}

/* Steps over events that are damaged. */
static Cubby__Event *cursor_next(struct cursor *cursor, struct arena *arena, struct bytes *packed)
{
    struct ledger *ledger = cursor->ledger;
    while (cursor->next < cursor->page.count || turn_page(cursor)) {
        struct place place = cursor->page.items[cursor->next++];
        struct book_frame frame;
        bool whole = cursor->in_chain ? chain_read(&ledger->chain, place, arena, &frame)
                                      : history_read(&ledger->history, &cursor->reader,
                                                     place.serial, place.offset, arena, &frame);
        Cubby__Event *event = whole ? book_event(&frame, arena, packed) : NULL;
        if (event)
            return event;
    }
    return NULL;
}

void ledger_walk(struct ledger *ledger, const struct ledger_query *query, ledger_visit_fn *visit,
                 void *context)
{
    AUTO(cursor) cursor = cursor_start(ledger, query, PAGE_SIZE);
    for (bool more = true; more;) {
        AUTO(arena) arena = {0};
        struct bytes packed;
        const Cubby__Event *event = cursor_next(&cursor, &arena, &packed);
        more = event && visit(context, event, packed);
    }
}

uint64_t ledger_count(struct ledger *ledger, const struct ledger_query *query)
{
    AUTO(cursor) cursor = cursor_start(ledger, query, PAGE_SIZE);
    uint64_t count = 0;
    while (turn_page(&cursor))
        count += cursor.page.count;
    return count;
}

static Cubby__Event *first(struct ledger *ledger, const struct ledger_query *query,
                           struct arena *arena)
{
    AUTO(cursor) cursor = cursor_start(ledger, query, 1);
    struct bytes packed;
    return cursor_next(&cursor, arena, &packed);
}

Cubby__Event *ledger_latest(struct ledger *ledger, enum ledger_index index, const char *term,
                            struct arena *arena)
{
    return first(ledger, &(struct ledger_query){.index = index, .term = term}, arena);
}

Cubby__Event *ledger_get(struct ledger *ledger, uint64_t serial, struct arena *arena)
{
    if (!serial || serial == UINT64_MAX)
        return NULL;
    struct ledger_query query = {.index = DECISIONS, .after = serial - 1, .before = serial + 1};
    Cubby__Event *event = first(ledger, &query, arena);
    query.index = (enum ledger_index)EVERY_EVENT;
    return event ? event : first(ledger, &query, arena);
}
