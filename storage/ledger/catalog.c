/* Keeping the index in step with the history. */
#include "storage/ledger/catalog.h"

#include "common/file.h"
#include "common/log.h"
#include "common/sync.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    CATCH_UP_ROWS = 1 << 17,
    SWEEP_ROWS = 1 << 16,
};

const struct schema CATALOG_SCHEMA = {2, {{"meta", false}, {"rows", false}}};

struct progress {
    uint64_t segment, offset, swept;
    char name[BOOK_NAME_SIZE];
};

static bool mark_before(struct mark left, struct mark right)
{
    return left.segment != right.segment ? left.segment < right.segment
                                         : left.offset < right.offset;
}

static void read_progress(struct transaction *txn, void *context)
{
    struct catalog *catalog = context;
    struct progress progress;
    struct bytes value;
    if (!txn_get(txn, CATALOG_META, bytes_of("progress"), &value))
        return;
    if (value.size != sizeof progress) {
        txn_set_damage(txn, "it has another format");
        return;
    }
    memcpy(&progress, value.data, sizeof progress);
    catalog->indexed = (struct mark){le64toh(progress.segment), le64toh(progress.offset)};
    catalog->swept = le64toh(progress.swept);
    if (memcmp(progress.name, catalog->history->name.text, sizeof progress.name) != 0 ||
        mark_before(catalog->history->end, catalog->indexed))
        txn_set_damage(txn, "it lists events that the ledger does not have");
}

static void write_progress(struct transaction *txn, const struct catalog *catalog,
                           struct mark indexed, uint64_t swept)
{
    struct progress progress = {
        htole64(indexed.segment), htole64(indexed.offset), htole64(swept), {0}};
    memcpy(progress.name, catalog->history->name.text, sizeof progress.name);
    txn_put(txn, CATALOG_META, bytes_of("progress"),
            (struct bytes){(const char *)&progress, sizeof progress});
}

static void renew(struct catalog *catalog)
{
    database_reset(catalog->database);
    catalog->indexed = (struct mark){0};
    catalog->swept = 0;
}

bool catalog_open(struct catalog *catalog, const char *path, struct history *history,
                  struct error *err)
{
    catalog->history = history;
    if (!(catalog->database = database_open(path, &CATALOG_SCHEMA, err)))
        return false;
    /* Now, because new events would hide that the history has become shorter. */
    if (!database_read(catalog->database, read_progress, catalog))
        renew(catalog);
    return true;
}

void catalog_release(struct catalog *catalog)
{
    database_close(catalog->database);
    rows_release(&catalog->older);
    rows_release(&catalog->newer);
}

struct batch {
    struct catalog *catalog;
    const struct rows *rows;
    struct mark end;
};

static void write_batch(struct transaction *txn, void *context)
{
    const struct batch *batch = context;
    EACH (row, batch->rows) {
        struct row_key key = row_key_of(&row->term, row->place.serial);
        uint64_t offset = htole64(row->place.offset);
        char value[sizeof offset + sizeof row->term.rest];
        memcpy(value, &offset, sizeof offset);
        memcpy(value + sizeof offset, row->term.rest, row->term.rest_size);
        txn_put(txn, CATALOG_ROWS, (struct bytes){key.data, sizeof key.data},
                (struct bytes){value, sizeof offset + row->term.rest_size});
    }
    write_progress(txn, batch->catalog, batch->end, batch->catalog->swept);
}

/* The history is synced first, so that the index is never ahead of it. */
static bool commit_rows(struct catalog *catalog, const struct rows *rows, struct mark end,
                        struct error *err)
{
    if (!catalog->indexed.segment)
        catalog->swept = history_floor(catalog->history);
    if (!history_sync(catalog->history, UINT64_MAX, err) ||
        !database_write(catalog->database, write_batch, &(struct batch){catalog, rows, end}, err))
        return false;
    catalog->indexed = end;
    return true;
}

/* Rows that LMDB has no room for stay in `rows`. */
static void read_segment(struct catalog *catalog, struct mark start, struct mark end,
                         struct rows *rows)
{
    AUTO_FREE char *path = history_path(catalog->history->dir, start.segment);
    AUTO(buf) file = {0};
    struct error err = {0};
    if (!file_read(path, &file, &err) && err.code != ERR_NOT_FOUND)
        LOG_ERROR("ledger_not_read", "cause", err.message);
    struct book_scan scan = {buf_bytes(&file), start.offset, start.segment, 0};
    if (start.segment == end.segment && scan.file.size > end.offset)
        scan.file.size = end.offset;
    size_t due = rows->count + CATCH_UP_ROWS;
    for (struct book_frame frame; !catalog->closing && book_next(&scan, &frame);) {
        AUTO(arena) arena = {0};
        struct bytes packed;
        const Cubby__Event *event = book_event(&frame, &arena, &packed);
        if (event)
            rows_add_event(rows, event,
                           (struct place){frame.serial, scan.offset - frame.whole.size});
        if (rows->count >= due || scan.offset == scan.file.size) {
            if (commit_rows(catalog, rows, (struct mark){start.segment, scan.offset}, NULL))
                rows->count = 0;
            due = rows->count + CATCH_UP_ROWS;
        }
    }
    if (scan.gaps)
        LOG_WARN("ledger_damaged", "path", path);
}

static struct mark forget_waiting_rows(struct catalog *catalog)
{
    HOLD(&catalog->history->lock);
    rows_release(&catalog->older);
    rows_release(&catalog->newer);
    return catalog->history->end;
}

static void catch_up(struct catalog *catalog)
{
    struct mark end = forget_waiting_rows(catalog), at = catalog->indexed;
    struct rows rows = {0};
    while (!catalog->closing && mark_before(at, end)) {
        if (at.segment)
            read_segment(catalog, at, end, &rows);
        at = (struct mark){history_segment_after(catalog->history, at.segment), 0};
        if (!at.segment)
            break;
    }
    HOLD(&catalog->history->lock);
    catalog->older = rows;
}

static void prepare(struct catalog *catalog)
{
    if (catalog->ready && database_check(catalog->database))
        return;
    pthread_rwlock_wrlock(&catalog->ready_lock);
    if (!database_check(catalog->database))
        renew(catalog);
    catch_up(catalog);
    catalog->ready = !catalog->closing;
    pthread_rwlock_unlock(&catalog->ready_lock);
}

void catalog_prepare(struct catalog *catalog)
{
    HOLD(&catalog->commit_lock);
    prepare(catalog);
}

struct sweep {
    struct catalog *catalog;
    uint64_t floor;
    struct row_key next, *doomed;
    size_t seen, count;
};

static bool consider(void *context, struct bytes key, struct bytes value)
{
    (void)value;
    struct sweep *sweep = context;
    if (key.size != ROW_KEY_SIZE)
        return true;
    memcpy(sweep->next.data, key.data, key.size);
    if (row_key_serial(key) < sweep->floor)
        sweep->doomed[sweep->count++] = sweep->next;
    return ++sweep->seen < SWEEP_ROWS;
}

static void sweep_some(struct transaction *txn, void *context)
{
    struct sweep *sweep = context;
    struct row_key start = sweep->next;
    sweep->seen = sweep->count = 0;
    txn_scan(txn, CATALOG_ROWS, (struct bytes){start.data, ROW_KEY_SIZE}, false, consider, sweep);
    for (size_t i = 0; i < sweep->count; i++)
        txn_remove(txn, CATALOG_ROWS, (struct bytes){sweep->doomed[i].data, ROW_KEY_SIZE});
    if (sweep->seen < SWEEP_ROWS)
        write_progress(txn, sweep->catalog, sweep->catalog->indexed, sweep->floor);
}

static struct mark gather_waiting_rows(struct catalog *catalog)
{
    HOLD(&catalog->history->lock);
    if (catalog->older.count) {
        EACH (row, &catalog->newer)
            rows_add(&catalog->older, row);
        rows_release(&catalog->newer);
    } else {
        rows_release(&catalog->older);
        catalog->older = catalog->newer;
        catalog->newer = (struct rows){0};
    }
    return catalog->history->end;
}

static bool commit_waiting_rows(struct catalog *catalog, struct error *err)
{
    struct mark end = gather_waiting_rows(catalog);
    if (catalog->older.count && !commit_rows(catalog, &catalog->older, end, err))
        return false;
    HOLD(&catalog->history->lock);
    rows_release(&catalog->older);
    return true;
}

bool catalog_commit(struct catalog *catalog, struct error *err)
{
    HOLD(&catalog->commit_lock);
    if (!catalog->closing)
        prepare(catalog);
    if (!catalog->ready)
        return true;
    if (!commit_waiting_rows(catalog, err))
        return false;
    struct sweep sweep = {catalog, history_floor(catalog->history), .seen = SWEEP_ROWS};
    if (!catalog->indexed.segment || catalog->swept >= sweep.floor)
        return true;
    AUTO_FREE struct row_key *doomed = sweep.doomed = xcalloc(SWEEP_ROWS, sizeof *doomed);
    while (sweep.seen == SWEEP_ROWS && !catalog->closing)
        if (!database_write(catalog->database, sweep_some, &sweep, err) ||
            !commit_waiting_rows(catalog, err))
            return false;
    if (sweep.seen < SWEEP_ROWS)
        catalog->swept = sweep.floor;
    return true;
}
