/* Keeping the index in step with the history. */
#include "storage/ledger/event_index.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/sync.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    CATCH_UP_ROWS = 1 << 17,
    SWEEP_ROWS = 1 << 16,
    MAX_WAITING_ROWS = 1 << 22,
    SLOW_MS = 1000,
};

const struct schema EVENT_INDEX_SCHEMA = {2, {{"meta", false}, {"rows", false}}};

struct progress {
    uint64_t segment, offset, swept;
    char name[LEDGER_NAME_SIZE];
};

static bool is_before(struct position left, struct position right)
{
    return left.segment != right.segment ? left.segment < right.segment
                                         : left.offset < right.offset;
}

static void read_progress(struct transaction *txn, void *context)
{
    struct event_index *index = context;
    struct progress progress;
    struct bytes value;
    if (!txn_get(txn, EVENT_META, bytes_of("progress"), &value))
        return;
    if (value.size != sizeof progress) {
        txn_set_damage(txn, "it has another format");
        return;
    }
    memcpy(&progress, value.data, sizeof progress);
    index->indexed = (struct position){le64toh(progress.segment), le64toh(progress.offset)};
    index->swept = le64toh(progress.swept);
    if (memcmp(progress.name, index->history->name.text, sizeof progress.name) != 0 ||
        is_before(index->history->end, index->indexed))
        txn_set_damage(txn, "it lists events that the ledger does not have");
}

static void write_progress(struct transaction *txn, const struct event_index *index,
                           struct position indexed, uint64_t swept)
{
    struct progress progress = {
        htole64(indexed.segment), htole64(indexed.offset), htole64(swept), {0}};
    memcpy(progress.name, index->history->name.text, sizeof progress.name);
    txn_put(txn, EVENT_META, bytes_of("progress"), BYTES_IN(progress));
}

static void reset(struct event_index *index)
{
    database_reset(index->database);
    index->indexed = (struct position){0};
    index->swept = 0;
}

bool event_index_open(struct event_index *index, const char *path, struct history *history,
                      struct error *err)
{
    index->history = history;
    if (!(index->database = database_open(path, &EVENT_INDEX_SCHEMA, err)))
        return false;
    /* Now, because new events would hide that the history has become shorter. */
    if (!database_read(index->database, read_progress, index))
        reset(index);
    return true;
}

void event_index_release(struct event_index *index)
{
    database_close(index->database);
    rows_release(&index->older);
    rows_release(&index->newer);
}

bool event_index_make_room(struct event_index *index, struct error *err)
{
    if (!index->ready && index->newer.count >= BATCH_ROWS) {
        index->newer.count = 0;
        index->dropped = true;
    }
    return index->older.count + index->newer.count <= MAX_WAITING_ROWS ||
           FAIL(err, ERR_IO, "the index of %s is too far behind; see the log", index->history->dir);
}

void event_index_add(struct event_index *index, const struct rows *rows, struct location location)
{
    EACH (row, rows)
        rows_add(&index->newer, &(struct row){row->term, location});
}

struct batch {
    struct event_index *index;
    const struct rows *rows;
    struct position end;
};

static void write_batch(struct transaction *txn, void *context)
{
    const struct batch *batch = context;
    EACH (row, batch->rows) {
        struct row_key key = row_key_of(&row->term, row->location.serial);
        uint64_t offset = htole64(row->location.offset);
        char value[sizeof offset + sizeof row->term.rest];
        memcpy(value, &offset, sizeof offset);
        memcpy(value + sizeof offset, row->term.rest, row->term.rest_size);
        txn_put(txn, EVENT_ROWS, BYTES_IN(key),
                (struct bytes){value, sizeof offset + row->term.rest_size});
    }
    write_progress(txn, batch->index, batch->end, batch->index->swept);
}

/* The history is synced first, so that the index is never ahead of it. */
static bool commit_rows(struct event_index *index, const struct rows *rows, struct position end,
                        struct error *err)
{
    if (!index->indexed.segment)
        index->swept = index->history->floor;
    if (!history_sync(index->history, UINT64_MAX, err) ||
        !database_write(index->database, write_batch, &(struct batch){index, rows, end}, err))
        return false;
    index->indexed = end;
    return true;
}

/* Rows that LMDB has no room for stay in `rows`. */
static void read_segment(struct event_index *index, struct position start, struct position end,
                         struct rows *rows)
{
    AUTO_FREE char *path = history_path(index->history->dir, start.segment);
    AUTO(buf) file = {0};
    struct error err = {0};
    if (!file_read(path, &file, &err) && err.code != ERR_NOT_FOUND)
        LOG_ERROR("ledger_not_read", "cause", err.message);
    struct segment_scan scan = {buf_bytes(&file), start.offset, start.segment, 0};
    if (start.segment == end.segment && scan.file.size > end.offset)
        scan.file.size = end.offset;
    size_t due = rows->count + CATCH_UP_ROWS;
    for (struct segment_frame frame; !index->closing && segment_next(&scan, &frame);) {
        AUTO(arena) arena = {0};
        struct bytes packed;
        const Cubby__Event *event = segment_event(&frame, &arena, &packed);
        if (event)
            rows_add_event(rows, event,
                           (struct location){frame.serial, scan.offset - frame.whole.size});
        if (rows->count >= due || scan.offset == scan.file.size) {
            if (commit_rows(index, rows, (struct position){start.segment, scan.offset}, NULL))
                rows->count = 0;
            due = rows->count + CATCH_UP_ROWS;
        }
    }
    if (scan.gaps)
        LOG_WARN("ledger_damaged", "path", path);
}

static struct position forget_waiting_rows(struct event_index *index)
{
    HOLD(&index->history->lock);
    rows_release(&index->older);
    rows_release(&index->newer);
    index->ready = index->dropped = false;
    return index->history->end;
}

/* False if so many events came meanwhile that it must go on. */
static bool catch_up(struct event_index *index)
{
    struct position end = forget_waiting_rows(index), at = index->indexed;
    struct rows rows = {0};
    while (!index->closing && is_before(at, end)) {
        index->reading = at.segment;
        if (at.segment)
            read_segment(index, at, end, &rows);
        at = (struct position){history_segment_after(index->history, at.segment), 0};
        if (!at.segment)
            break;
    }
    HOLD(&index->history->lock);
    index->older = rows;
    index->ready = !index->dropped && !index->closing;
    return index->ready || index->closing;
}

static void prepare(struct event_index *index)
{
    if (index->ready && database_check(index->database))
        return;
    pthread_rwlock_wrlock(&index->ready_lock);
    int64_t start = clock_steady_ms();
    if (!database_check(index->database))
        reset(index);
    while (!catch_up(index)) {
    }
    pthread_rwlock_unlock(&index->ready_lock);
    if (index->ready && clock_steady_ms() - start >= SLOW_MS)
        LOG_INFO("ledger_indexed", "dir", index->history->dir);
}

void event_index_prepare(struct event_index *index)
{
    HOLD(&index->commit_lock);
    prepare(index);
}

/* Removes the rows of events that are past the retention, in several transactions. */
struct sweep {
    struct event_index *index;
    uint64_t floor;
    struct row_key next, *expired;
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
        sweep->expired[sweep->count++] = sweep->next;
    return ++sweep->seen < SWEEP_ROWS;
}

static void sweep_some(struct transaction *txn, void *context)
{
    struct sweep *sweep = context;
    struct row_key start = sweep->next;
    sweep->seen = sweep->count = 0;
    txn_scan(txn, EVENT_ROWS, BYTES_IN(start), false, consider, sweep);
    for (size_t i = 0; i < sweep->count; i++)
        txn_remove(txn, EVENT_ROWS, BYTES_IN(sweep->expired[i]));
    if (sweep->seen < SWEEP_ROWS)
        write_progress(txn, sweep->index, sweep->index->indexed, sweep->floor);
}

static struct position gather_waiting_rows(struct event_index *index)
{
    HOLD(&index->history->lock);
    if (index->older.count) {
        EACH (row, &index->newer)
            rows_add(&index->older, row);
        rows_release(&index->newer);
    } else {
        rows_release(&index->older);
        index->older = index->newer;
        index->newer = (struct rows){0};
    }
    return index->history->end;
}

static bool commit_waiting_rows(struct event_index *index, struct error *err)
{
    struct position end = gather_waiting_rows(index);
    if (index->older.count && !commit_rows(index, &index->older, end, err))
        return false;
    HOLD(&index->history->lock);
    rows_release(&index->older);
    return true;
}

bool event_index_commit(struct event_index *index, struct error *err)
{
    HOLD(&index->commit_lock);
    if (!index->closing)
        prepare(index);
    if (!index->ready)
        return true;
    if (!commit_waiting_rows(index, err))
        return false;
    struct sweep sweep = {index, index->history->floor, .seen = SWEEP_ROWS};
    if (!index->indexed.segment || index->swept >= sweep.floor)
        return true;
    AUTO_FREE struct row_key *expired = sweep.expired = xcalloc(SWEEP_ROWS, sizeof *expired);
    while (sweep.seen == SWEEP_ROWS && !index->closing)
        if (!database_write(index->database, sweep_some, &sweep, err) ||
            !commit_waiting_rows(index, err))
            return false;
    if (sweep.seen < SWEEP_ROWS)
        index->swept = sweep.floor;
    return true;
}
