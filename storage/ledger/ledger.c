/* Opening a ledger, its background work, and appending. */
#include "storage/ledger/internal.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "proto/wire/message.h"

#include <stdlib.h>

enum {
    ROUND_MS = 1000,
    READY_POLL_MS = 5,
};

/* Logs only the first of several failures in a row. */
static void note_outcome(bool done, const struct error *cause, bool *failing)
{
    if (!done && !*failing)
        LOG_ERROR("ledger_not_written", "cause", cause->message);
    *failing = !done;
}

static bool await_rows(struct ledger *ledger)
{
    HOLD(&ledger->history.lock);
    int64_t deadline = clock_steady_ms() + ROUND_MS;
    while (!ledger->index.closing && ledger->index.newer.count < BATCH_ROWS &&
           sync_wait_until(&ledger->work, &ledger->history.lock, deadline)) {
    }
    return !ledger->index.closing;
}

static void keep_indexing(void *context)
{
    struct ledger *ledger = context;
    struct error err = {0};
    bool failing = false;
    do
        note_outcome(event_index_commit(&ledger->index, &err), &err, &failing);
    while (await_rows(ledger));
}

static bool sync_files(struct ledger *ledger, struct error *err)
{
    bool saved = timeline_save(&ledger->timeline, err);
    bool synced = history_sync(&ledger->history, UINT64_MAX, err);
    return fetches_sync(&ledger->fetches, err) && synced && saved;
}

/* Rotating reads the clock, so the timeline sees that an idle server still runs. */
static bool rotate_and_sync(struct ledger *ledger, struct error *err)
{
    bool rotated = history_rotate(&ledger->history, ledger->retention_ms, err);
    return sync_files(ledger, err) && rotated;
}

static void keep_syncing(void *context)
{
    struct ledger *ledger = context;
    struct error err = {0};
    bool failing = false;
    do
        note_outcome(rotate_and_sync(ledger, &err), &err, &failing);
    while (ticker_wait(&ledger->upkeep, ROUND_MS));
}

static void keep_compacting(void *context)
{
    struct ledger *ledger = context;
    struct error err = {0};
    bool failing = false;
    do
        note_outcome(fetches_compact(&ledger->fetches, ledger->retention_ms, &err), &err, &failing);
    while (ticker_wait(&ledger->upkeep, ROUND_MS));
}

static bool open_timeline(struct ledger *ledger, const char *path, struct error *err)
{
    bool damaged = false;
    if (!timeline_open(&ledger->timeline, path, &ledger->chain.name, &damaged, err))
        return false;
    if (damaged)
        LOG_WARN("ledger_damaged", "path", path);
    timeline_note_serial(&ledger->timeline, ledger->chain.serial);
    return true;
}

static bool open_files(struct ledger *ledger, const char *dir, struct error *err)
{
    AUTO(arena) arena = {0};
    const char *history = path_join(&arena, dir, "history");
    const struct ledger_name *name = &ledger->chain.name;
    if (!dir_make(dir, 0700, err) || !chain_open(&ledger->chain, dir, !file_exists(history), err) ||
        !open_timeline(ledger, path_join(&arena, dir, "clock"), err) ||
        !fetches_open(&ledger->fetches, path_join(&arena, dir, "fetches"), name, &ledger->timeline,
                      err) ||
        !history_open(&ledger->history, history, name, &ledger->timeline, err) ||
        !dir_sync(dir, err))
        return false;
    /* The thread tries again, and logs a failure. */
    bool rotated = history_rotate(&ledger->history, ledger->retention_ms, NULL);
    (void)rotated;
    return event_index_open(&ledger->index, path_join(&arena, dir, "index"), &ledger->history, err);
}

static void stop_threads(struct ledger *ledger)
{
    pthread_mutex_lock(&ledger->history.lock);
    ledger->index.closing = ledger->fetches.closing = true;
    pthread_cond_signal(&ledger->work);
    pthread_mutex_unlock(&ledger->history.lock);
    ticker_stop(&ledger->upkeep);
    thread_group_join(&ledger->indexer);
}

static void release(struct ledger *ledger)
{
    event_index_release(&ledger->index);
    history_release(&ledger->history);
    fetches_release(&ledger->fetches);
    timeline_release(&ledger->timeline);
    chain_release(&ledger->chain);
    free(ledger);
}

struct ledger *ledger_open(const char *dir, uint64_t retention_ms, struct error *err)
{
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    ledger->retention_ms = retention_ms;
    if (open_files(ledger, dir, err) &&
        thread_group_start(&ledger->indexer, keep_indexing, ledger, err) &&
        thread_group_start(&ledger->upkeep.threads, keep_syncing, ledger, err) &&
        thread_group_start(&ledger->upkeep.threads, keep_compacting, ledger, err))
        return ledger;
    stop_threads(ledger);
    release(ledger);
    return NULL;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    stop_threads(ledger);
    timeline_stop(&ledger->timeline);
    struct error err = {0};
    if (!sync_files(ledger, &err) || !event_index_commit(&ledger->index, &err) ||
        !fetches_compact(&ledger->fetches, ledger->retention_ms, &err))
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

int64_t ledger_time_of(struct ledger *ledger, uint64_t serial)
{
    return timeline_time_of(&ledger->timeline, serial) / 1000;
}

int64_t ledger_ago(struct ledger *ledger, uint64_t duration_ms)
{
    return timeline_ago(&ledger->timeline, duration_ms) / 1000;
}

bool ledger_has_expired(struct ledger *ledger, uint64_t serial)
{
    int64_t age_ms = clock_wall_ms() - ledger_time_of(ledger, serial);
    return serial < ledger->history.floor ||
           (ledger->retention_ms && age_ms > 0 && (uint64_t)age_ms > ledger->retention_ms);
}

bool ledger_await_index(struct ledger *ledger, int64_t patience_ms, struct error *err)
{
    for (int64_t start = clock_steady_ms(); !ledger->index.ready; clock_sleep_ms(READY_POLL_MS))
        if (clock_steady_ms() - start >= patience_ms)
            return FAIL(err, ERR_UNAVAILABLE,
                        "the ledger's index is being checked or rebuilt, which is %u %% done; "
                        "results are served, and earlier decisions hold; try again later",
                        history_percent_before(&ledger->history, ledger->index.reading));
    return true;
}

static void stamp(struct ledger *ledger, Cubby__Event *event, uint64_t serial)
{
    event->serial = serial;
    event->time_ms = ledger_time_of(ledger, serial);
}

static bool append_to_chain(struct ledger *ledger, Cubby__Event *event, struct error *err)
{
    HOLD(&ledger->chain_lock);
    stamp(ledger, event, timeline_next(&ledger->timeline));
    return chain_append(&ledger->chain, event, err);
}

static bool append_to_history(struct ledger *ledger, const Cubby__Event *event, uint64_t *serial,
                              struct error *err)
{
    AUTO(buf) packed = {0};
    AUTO(buf) frame = {0};
    AUTO(rows) rows = {0};
    message_pack(&event->base, &packed);
    if (!segment_frame_start(&frame, buf_bytes(&packed), err))
        return false;
    rows_add_event(&rows, event, (struct location){0});

    HOLD(&ledger->history.lock);
    if (!event_index_make_room(&ledger->index, err))
        return false;
    struct location location = {timeline_next(&ledger->timeline), ledger->history.end.offset};
    segment_frame_finish(&frame, location.serial);
    if (!history_append(&ledger->history, location.serial, buf_bytes(&frame), err))
        return false;
    event_index_add(&ledger->index, &rows, location);
    if (ledger->index.newer.count >= BATCH_ROWS)
        pthread_cond_signal(&ledger->work);
    *serial = location.serial;
    return true;
}

bool ledger_append(struct ledger *ledger, Cubby__Event *event, struct error *err)
{
    if (event->what_case == CUBBY__EVENT__WHAT_DECISION ||
        event->what_case == CUBBY__EVENT__WHAT_REPORT)
        return append_to_chain(ledger, event, err);
    /* The serial is in the frame and not in its payload, which is packed with no lock. */
    uint64_t serial = event->serial = 0;
    event->time_ms = 0;
    event->previous = (char *)protobuf_c_empty_string;
    if (!(event->what_case == CUBBY__EVENT__WHAT_FETCH
              ? fetches_append(&ledger->fetches, event, &serial, err)
              : append_to_history(ledger, event, &serial, err)))
        return false;
    stamp(ledger, event, serial);
    return event->what_case != CUBBY__EVENT__WHAT_WRITE ||
           history_sync(&ledger->history, serial, err);
}
