/* Sorting logs of fetches into tables, merging those, and deleting them in the end. A new file is
 * on the disk before the ones that it replaces go. */
#include "storage/ledger/fetches.h"

#include "common/sync.h"

#include <string.h>
#include <unistd.h>

enum {
    LOG_SIZE = 1 << 20,
    LEAST_MERGED = 4,
    MAX_TABLE_SIZE = 1 << 30,
    MAX_READERS_SIZE = 16 << 20, /* A merge has them all in memory. */
    /* A table goes as a whole, so it must not span much of the retention. */
    TABLES_PER_RETENTION = 16,
};

struct compaction {
    struct fetches *fetches;
    int64_t longest_us;
};

static bool spans_too_much(const struct compaction *compaction, uint64_t first, uint64_t last)
{
    struct timeline *timeline = compaction->fetches->timeline;
    return timeline_time_of(timeline, last) - timeline_time_of(timeline, first) >
           compaction->longest_us;
}

static void take_all(struct fetches *fetches, struct fetch_snapshot *snapshot)
{
    fetches_snapshot(fetches, (struct range){.before = UINT64_MAX}, snapshot);
}

/* `old` are neighbours in the list, and the caller is a user of them. `new` may be NULL. */
static void replace(struct fetches *fetches, struct fetch_run *const *old, size_t count,
                    struct fetch_run *new)
{
    pthread_mutex_lock(&fetches->lock);
    struct fetch_run **at = fetches->runs.items, **end = at + fetches->runs.count;
    while (*at != *old)
        at++;
    size_t added = new != NULL;
    memmove(at + added, at + count, (size_t)(end - at - (ptrdiff_t)count) * sizeof *at);
    if (new)
        *at = new;
    fetches->runs.count -= count - added;
    pthread_mutex_unlock(&fetches->lock);
    for (size_t i = 0; i < count; i++) {
        unlink(old[i]->log ? old[i]->log->path : old[i]->table->path);
        fetch_run_drop(old[i]);
    }
}

static bool finish(struct fetches *fetches, struct table_writer *writer,
                   const struct fetch_readers *readers, struct fetch_run *const *old, size_t count,
                   struct error *err)
{
    struct fetch_run *new =
        table_writer_finish(writer, readers, err)
            ? fetch_run_open(writer->file.path, old[0]->first, old[count - 1]->last, err)
            : NULL;
    if (new)
        replace(fetches, old, count, new);
    return new;
}

/* False if the log is to take more fetches. */
static bool end_log(const struct compaction *compaction, const struct fetch_run *run)
{
    struct fetches *fetches = compaction->fetches;
    HOLD(&fetches->lock);
    if (run == fetches->open &&
        (fetches->closing || run->log->size >= LOG_SIZE ||
         spans_too_much(compaction, run->first, timeline_last(fetches->timeline))))
        fetches->open = NULL;
    return run != fetches->open;
}

static bool sort_logs(const struct compaction *compaction, struct error *err)
{
    struct fetches *fetches = compaction->fetches;
    AUTO(fetch_snapshot) snapshot = {0};
    take_all(fetches, &snapshot);
    EACH (item, &snapshot.runs) {
        struct fetch_run *run = *item;
        if (!run->log || !end_log(compaction, run))
            continue;
        AUTO(table_writer) writer = {0};
        AUTO_FREE char *path = fetch_file_path(fetches->dir, run->first, run->last);
        if (!run->log->fetches.count)
            replace(fetches, item, 1, NULL);
        else if (!table_writer_start(&writer, path, &fetches->name, run->first, err) ||
                 !fetch_log_sort_into(run->log, &writer, err) ||
                 !finish(fetches, &writer, &run->log->readers, item, 1, err))
            return false;
    }
    return true;
}

/* How many tables before `end` to merge. A table joins once the newer ones together are as large,
 * so a fetch is rewritten only as often as its table doubles. */
static size_t count_mergeable(const struct compaction *compaction, const struct fetch_runs *runs,
                              size_t end)
{
    uint64_t size = 0, readers_size = 0;
    size_t count = 0;
    for (; count < end; count++) {
        const struct fetch_run *run = runs->items[end - 1 - count];
        const struct fetch_table *table = run->table;
        if (!table || table->damaged || (count > 1 && table->size > size) ||
            (count == 1 && table->size > 2 * size) || size + table->size > MAX_TABLE_SIZE ||
            readers_size + table->readers_size > MAX_READERS_SIZE ||
            spans_too_much(compaction, run->first, runs->items[end - 1]->last))
            break;
        size += table->size;
        readers_size += table->readers_size;
    }
    return count;
}

static bool merge_tables(const struct compaction *compaction, struct error *err)
{
    struct fetches *fetches = compaction->fetches;
    AUTO(fetch_snapshot) snapshot = {0};
    take_all(fetches, &snapshot);
    size_t end = snapshot.runs.count;
    while (end && snapshot.runs.items[end - 1]->log)
        end--;
    size_t count = count_mergeable(compaction, &snapshot.runs, end);
    if (count < LEAST_MERGED)
        return true;

    struct fetch_run *const *old = snapshot.runs.items + end - count;
    struct fetch_table **tables = arena_alloc(&snapshot.arena, count * sizeof *tables);
    for (size_t i = 0; i < count; i++)
        tables[i] = old[i]->table;
    AUTO(table_writer) writer = {0};
    AUTO(fetch_readers) readers = {0};
    AUTO_FREE char *path = fetch_file_path(fetches->dir, old[0]->first, old[count - 1]->last);
    if (!table_writer_start(&writer, path, &fetches->name, old[0]->first, err) ||
        !table_writer_merge(&writer, tables, count, &readers, &fetches->closing, err))
        return fetches->closing;
    /* A block that cannot be read today may be readable tomorrow. Only fsck gives it up. */
    for (size_t i = 0; i < count; i++)
        if (tables[i]->damaged)
            return true;
    return finish(fetches, &writer, &readers, old, count, err);
}

static void delete_expired(struct fetches *fetches, uint64_t retention_ms)
{
    AUTO(fetch_snapshot) snapshot = {0};
    take_all(fetches, &snapshot);
    EACH (run, &snapshot.runs)
        if ((*run)->table && timeline_has_aged(fetches->timeline, (*run)->last, retention_ms))
            replace(fetches, run, 1, NULL);
}

bool fetches_compact(struct fetches *fetches, uint64_t retention_ms, struct error *err)
{
    bool for_ever = !retention_ms || retention_ms > INT64_MAX / 1000;
    struct compaction compaction = {
        fetches, for_ever ? INT64_MAX : (int64_t)retention_ms * 1000 / TABLES_PER_RETENTION};
    if (!for_ever)
        delete_expired(fetches, retention_ms);
    return sort_logs(&compaction, err) && (fetches->closing || merge_tables(&compaction, err));
}
