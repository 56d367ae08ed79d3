#include "storage/ledger/ledger.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sync.h"
#include "proto/wire/message.h"
#include "storage/ledger/chain.h"
#include "storage/ledger/event_index.h"

#include <stdlib.h>

enum {
    COMMIT_MS = 1000,
    BATCH_ROWS = 1 << 14,
    MAX_WAITING_ROWS = 1 << 22,
    PAGE_SIZE = 1024,
};

struct ledger {
    uint64_t retention_ms;
    pthread_mutex_t chain_lock; /* Taken before the history's lock. */
    struct chain chain;
    struct history history;
    struct event_index index;

    pthread_cond_t work;            /* With the history's lock. */
    struct thread_group background; /* Rotates the history, and commits the index. */
};

static bool await_work(struct ledger *ledger)
{
    HOLD(&ledger->history.lock);
    int64_t deadline = clock_steady_ms() + COMMIT_MS;
    while (!ledger->index.closing && ledger->index.newer.count < BATCH_ROWS &&
           sync_wait_until(&ledger->work, &ledger->history.lock, deadline)) {
    }
    return !ledger->index.closing;
}

static void run_background(void *context)
{
    struct ledger *ledger = context;
    bool failing = false;
    do {
        struct error err = {0};
        bool rotated = history_rotate(&ledger->history, ledger->retention_ms, &err);
        bool failed = !event_index_commit(&ledger->index, &err) || !rotated;
        if (failed && !failing)
            LOG_ERROR("ledger_not_written", "cause", err.message);
        failing = failed;
    } while (await_work(ledger));
}

static bool open_files(struct ledger *ledger, const char *dir, struct error *err)
{
    AUTO(arena) arena = {0};
    const char *history = path_join(&arena, dir, "history");
    if (!dir_make(dir, 0700, err) || !chain_open(&ledger->chain, dir, !file_exists(history), err) ||
        !history_open(&ledger->history, history, &ledger->chain.name, ledger->chain.serial, err) ||
        !dir_sync(dir, err))
        return false;
    /* The thread tries again, and logs a failure. */
    bool rotated = history_rotate(&ledger->history, ledger->retention_ms, NULL);
    (void)rotated;
    return event_index_open(&ledger->index, path_join(&arena, dir, "index"), &ledger->history, err);
}

static void release(struct ledger *ledger)
{
    event_index_release(&ledger->index);
    history_release(&ledger->history);
    chain_release(&ledger->chain);
    free(ledger);
}

struct ledger *ledger_open(const char *dir, uint64_t retention_ms, struct error *err)
{
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    ledger->retention_ms = retention_ms;
    if (open_files(ledger, dir, err) &&
        thread_group_start(&ledger->background, run_background, ledger, err))
        return ledger;
    release(ledger);
    return NULL;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    pthread_mutex_lock(&ledger->history.lock);
    ledger->index.closing = true;
    pthread_cond_signal(&ledger->work);
    pthread_mutex_unlock(&ledger->history.lock);
    thread_group_join(&ledger->background);
    struct error err = {0};
    if (!history_sync(&ledger->history, UINT64_MAX, &err) ||
        !event_index_commit(&ledger->index, &err))
        LOG_ERROR("ledger_not_written", "cause", err.message);
    release(ledger);
}

const char *ledger_name(const struct ledger *ledger)
{
    return ledger->chain.name.text;
}

bool ledger_lost_decisions(struct ledger *ledger)
{
    HOLD(&ledger->chain_lock);
    return ledger->chain.lost;
}

static void stamp(Cubby__Event *event, uint64_t serial)
{
    event->serial = serial;
    event->time_ms = (int64_t)(serial / 1000);
}

static bool append_to_chain(struct ledger *ledger, Cubby__Event *event, struct error *err)
{
    HOLD(&ledger->chain_lock);
    pthread_mutex_lock(&ledger->history.lock);
    stamp(event, history_next_serial(&ledger->history));
    pthread_mutex_unlock(&ledger->history.lock);
    return chain_append(&ledger->chain, event, err);
}

/* The serial and time are in the frame and not in its payload, which is packed with no lock. */
static bool append_to_history(struct ledger *ledger, Cubby__Event *event, struct error *err)
{
    AUTO(buf) packed = {0};
    AUTO(buf) frame = {0};
    AUTO(rows) rows = {0};
    stamp(event, 0);
    event->previous = (char *)protobuf_c_empty_string;
    message_pack(&event->base, &packed);
    if (!segment_frame_start(&frame, buf_bytes(&packed), err))
        return false;
    rows_add_event(&rows, event, (struct location){0});

    struct event_index *index = &ledger->index;
    HOLD(&ledger->history.lock);
    if (index->older.count + index->newer.count > MAX_WAITING_ROWS)
        return FAIL(err, ERR_IO, "the index of the ledger in %s is too far behind; see the log",
                    ledger->chain.dir);
    struct location location = {history_next_serial(&ledger->history), ledger->history.end.offset};
    segment_frame_finish(&frame, location.serial);
    if (!history_append(&ledger->history, location.serial, buf_bytes(&frame), err))
        return false;
    stamp(event, location.serial);
    EACH (row, &rows) {
        row->location = location;
        rows_add(&index->newer, row);
        if (index->newer.count == BATCH_ROWS)
            pthread_cond_signal(&ledger->work);
    }
    return true;
}

bool ledger_append(struct ledger *ledger, Cubby__Event *event, struct error *err)
{
    if (event->what_case == CUBBY__EVENT__WHAT_DECISION ||
        event->what_case == CUBBY__EVENT__WHAT_REPORT)
        return append_to_chain(ledger, event, err);
    return append_to_history(ledger, event, err) &&
           (event->what_case != CUBBY__EVENT__WHAT_WRITE ||
            history_sync(&ledger->history, event->serial, err));
}

/* A query finds locations a page at a time, and reads their events with no lock held. */
struct cursor {
    struct ledger *ledger;
    bool in_chain, ended;
    struct term term;
    struct range range;
    struct locations page;
    size_t next;
    struct history_reader reader;
};

static uint64_t serial_at(int64_t time_ms)
{
    return time_ms < 0 ? 0 : time_ms > INT64_MAX / 1000 ? INT64_MAX : (uint64_t)time_ms * 1000;
}

/* Ends at the newest event of this moment, so that a visitor that appends comes to an end. */
static struct range range_of(struct ledger *ledger, const struct ledger_query *query)
{
    HOLD(&ledger->history.lock);
    struct range range = {query->after, ledger->history.serial + 1, query->oldest_first};
    if (query->before && query->before < range.before)
        range.before = query->before;
    if (query->until_ms && serial_at(query->until_ms) + 1000 < range.before)
        range.before = serial_at(query->until_ms) + 1000;
    if (serial_at(query->since_ms) > range.after)
        range.after = serial_at(query->since_ms) - 1;
    return range;
}

static struct cursor cursor_start(struct ledger *ledger, const struct ledger_query *query,
                                  size_t page_size)
{
    return (struct cursor){.ledger = ledger,
                           .in_chain = query->index == DECISIONS,
                           .term = term_of(query->index, query->term),
                           .range = range_of(ledger, query),
                           .page = {xcalloc(page_size, sizeof(struct location)), 0, page_size}};
}

static void cursor_release(struct cursor *cursor)
{
    free_at(&cursor->page.items);
    history_reader_release(&cursor->reader);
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
        event_index_find(&cursor->ledger->index, &cursor->term, *range, page);
    }
    cursor->next = 0;
    cursor->ended = page->count < page->limit;
    if (page->count)
        *(range->oldest_first ? &range->after : &range->before) =
            page->items[page->count - 1].serial;
    return page->count;
}

/* Steps over events that are damaged. */
static Cubby__Event *cursor_next(struct cursor *cursor, struct arena *arena, struct bytes *packed)
{
    struct ledger *ledger = cursor->ledger;
    while (cursor->next < cursor->page.count || turn_page(cursor)) {
        struct location location = cursor->page.items[cursor->next++];
        struct segment_frame frame;
        bool whole = cursor->in_chain
                         ? chain_read(&ledger->chain, location, arena, &frame)
                         : history_read(&ledger->history, &cursor->reader, location, arena, &frame);
        Cubby__Event *event = whole ? segment_event(&frame, arena, packed) : NULL;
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
