/* Answering a query from the rows in memory and those in LMDB. */
#include "storage/ledger/event_index.h"

#include "common/sync.h"

#include <endian.h>
#include <string.h>

enum {
    ATTEMPTS = 3
};

struct search {
    const struct term *term;
    struct range range;
    struct locations waiting, stored;
};

static bool within(struct range range, uint64_t serial)
{
    return serial > range.after && serial < range.before;
}

static size_t count_before(const struct rows *rows, uint64_t serial)
{
    size_t low = 0;
    BISECT(low, rows->count, middle, rows->items[middle].location.serial < serial);
    return low;
}

/* Writers wait for this, so it reads only the rows in the range. */
static void search_rows(const struct rows *rows, struct search *search)
{
    struct locations *found = &search->waiting;
    size_t low = count_before(rows, search->range.after + 1),
           high = count_before(rows, search->range.before);
    while (low < high && found->count < found->limit) {
        const struct row *row = &rows->items[search->range.oldest_first ? low++ : --high];
        /* An event may have the same term twice. */
        if (memcmp(row->term.hash, search->term->hash, TERM_SIZE) == 0 &&
            term_matches(search->term, (struct bytes){row->term.rest, row->term.rest_size}) &&
            !(found->count && found->items[found->count - 1].serial == row->location.serial))
            found->items[found->count++] = row->location;
    }
}

static void search_memory(struct event_index *index, struct search *search)
{
    HOLD(&index->history->lock);
    search_rows(search->range.oldest_first ? &index->older : &index->newer, search);
    search_rows(search->range.oldest_first ? &index->newer : &index->older, search);
}

static bool take_row(void *context, struct bytes key, struct bytes value)
{
    struct search *search = context;
    uint64_t serial = row_key_serial(key), offset;
    if (!within(search->range, serial) || memcmp(key.data, search->term->hash, TERM_SIZE) != 0 ||
        value.size < sizeof offset)
        return false;
    memcpy(&offset, value.data, sizeof offset);
    if (term_matches(search->term,
                     (struct bytes){value.data + sizeof offset, value.size - sizeof offset}))
        search->stored.items[search->stored.count++] = (struct location){serial, le64toh(offset)};
    return search->stored.count < search->stored.limit;
}

static void search_file(struct transaction *txn, void *context)
{
    struct search *search = context;
    struct range range = search->range;
    struct row_key start =
        row_key_of(search->term, range.oldest_first ? range.after + 1 : range.before);
    txn_scan(txn, EVENT_ROWS, BYTES_IN(start), !range.oldest_first, take_row, search);
}

/* Memory comes first: a row that a commit moves meanwhile is then seen twice, and never missed. */
static bool try_search(struct event_index *index, struct search *search)
{
    search->waiting.count = search->stored.count = 0;
    pthread_rwlock_rdlock(&index->ready_lock);
    if (index->ready)
        search_memory(index, search);
    bool done = index->ready && database_read(index->database, search_file, search);
    pthread_rwlock_unlock(&index->ready_lock);
    return done;
}

static bool search_at_once(struct event_index *index, struct search *search)
{
    bool locked = pthread_rwlock_tryrdlock(&index->ready_lock) == 0;
    search_memory(index, search);
    bool done = locked && index->ready && database_read(index->database, search_file, search);
    if (locked)
        pthread_rwlock_unlock(&index->ready_lock);
    if (!done)
        search->stored.count = 0;
    return done;
}

/* Leaves out a location that does not follow the last one found. */
static void append(struct locations *found, const struct locations *more, struct range *rest)
{
    EACH (location, more)
        if (found->count < found->limit && within(*rest, location->serial)) {
            found->items[found->count++] = *location;
            *(rest->oldest_first ? &rest->after : &rest->before) = location->serial;
        }
}

bool event_index_find(struct event_index *index, const struct term *term, struct range range,
                      bool wait, struct locations *found)
{
    uint64_t floor = index->history->floor;
    if (range.after < floor)
        range.after = floor;
    AUTO_FREE struct location *room = xrealloc(NULL, 2 * found->limit, sizeof *room);
    struct search search = {
        term, range, {room, 0, found->limit}, {room + found->limit, 0, found->limit}};
    bool whole = wait || search_at_once(index, &search);
    for (int attempt = 0; wait && attempt < ATTEMPTS && !try_search(index, &search); attempt++)
        event_index_prepare(index);
    /* The rows in memory are newer than those in LMDB, apart from those that both have. */
    found->count = 0;
    append(found, range.oldest_first ? &search.stored : &search.waiting, &range);
    append(found, range.oldest_first ? &search.waiting : &search.stored, &range);
    return whole;
}
