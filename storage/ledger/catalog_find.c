/* Answering a query from the rows in memory and those in LMDB. */
#include "storage/ledger/catalog.h"

#include "common/sync.h"

#include <endian.h>
#include <string.h>

enum {
    ATTEMPTS = 3
};

struct search {
    const struct term *term;
    struct span span;
    struct places waiting, stored;
};

static bool within(struct span span, uint64_t serial)
{
    return serial > span.after && serial < span.before;
}

static void search_rows(const struct rows *rows, struct search *search)
{
    struct places *found = &search->waiting;
    for (size_t i = 0; i < rows->count && found->count < found->limit; i++) {
        const struct row *row = &rows->items[search->span.oldest_first ? i : rows->count - 1 - i];
        /* An event may have the same term twice. */
        if (memcmp(row->term.hash, search->term->hash, TERM_SIZE) == 0 &&
            within(search->span, row->place.serial) &&
            term_matches(search->term, (struct bytes){row->term.rest, row->term.rest_size}) &&
            !(found->count && found->items[found->count - 1].serial == row->place.serial))
            found->items[found->count++] = row->place;
    }
}

static void search_memory(struct catalog *catalog, struct search *search)
{
    HOLD(&catalog->history->lock);
    search_rows(search->span.oldest_first ? &catalog->older : &catalog->newer, search);
    search_rows(search->span.oldest_first ? &catalog->newer : &catalog->older, search);
}

static bool take_row(void *context, struct bytes key, struct bytes value)
{
    struct search *search = context;
    uint64_t serial = row_key_serial(key), offset;
    if (!within(search->span, serial) || memcmp(key.data, search->term->hash, TERM_SIZE) != 0 ||
        value.size < sizeof offset)
        return false;
    memcpy(&offset, value.data, sizeof offset);
    if (term_matches(search->term,
                     (struct bytes){value.data + sizeof offset, value.size - sizeof offset}))
        search->stored.items[search->stored.count++] = (struct place){serial, le64toh(offset)};
    return search->stored.count < search->stored.limit;
}

static void search_file(struct transaction *txn, void *context)
{
    struct search *search = context;
    struct span span = search->span;
    struct row_key start =
        row_key_of(search->term, span.oldest_first ? span.after + 1 : span.before);
    txn_scan(txn, CATALOG_ROWS, (struct bytes){start.data, sizeof start.data}, !span.oldest_first,
             take_row, search);
}

/* Memory comes first: a row that a commit moves meanwhile is then seen twice, and never missed. */
static bool try_search(struct catalog *catalog, struct search *search)
{
    search->waiting.count = search->stored.count = 0;
    pthread_rwlock_rdlock(&catalog->ready_lock);
    if (catalog->ready)
        search_memory(catalog, search);
    bool done = catalog->ready && database_read(catalog->database, search_file, search);
    pthread_rwlock_unlock(&catalog->ready_lock);
    return done;
}

static void merge(const struct search *search, struct places *found)
{
    const struct place *left = search->waiting.items, *left_end = left + search->waiting.count;
    const struct place *right = search->stored.items, *right_end = right + search->stored.count;
    for (found->count = 0; found->count < found->limit && (left < left_end || right < right_end);) {
        bool from_left = right == right_end || (left < left_end && (left->serial < right->serial) ==
                                                                       search->span.oldest_first);
        struct place next = found->items[found->count++] = from_left ? *left : *right;
        left += left < left_end && left->serial == next.serial;
        right += right < right_end && right->serial == next.serial;
    }
}

void catalog_find(struct catalog *catalog, const struct term *term, struct span span,
                  struct places *found)
{
    uint64_t floor = history_floor(catalog->history);
    if (span.after < floor)
        span.after = floor;
    AUTO_FREE struct place *room = xcalloc(2 * found->limit, sizeof *room);
    struct search search = {
        term, span, {room, 0, found->limit}, {room + found->limit, 0, found->limit}};
    for (int attempt = 0; attempt < ATTEMPTS && !try_search(catalog, &search); attempt++)
        catalog_prepare(catalog);
    merge(&search, found);
}
