/* Opening the ledger, appending to it, and its own thread. */
#include "storage/ledger/private.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sync.h"
#include "proto/wire/message.h"

#include <stdlib.h>

enum {
    UPKEEP_MS = 1000,
    BATCH_ROWS = 1 << 14,
    MAX_WAITING_ROWS = 1 << 22,
};

static bool await_work(struct ledger *ledger)
{
    HOLD(&ledger->history.lock);
    int64_t deadline = clock_steady_ms() + UPKEEP_MS;
    while (!ledger->catalog.closing && ledger->catalog.newer.count < BATCH_ROWS &&
           sync_wait_until(&ledger->work, &ledger->history.lock, deadline)) {
    }
    return !ledger->catalog.closing;
}

static void *run_upkeep(void *context)
{
    struct ledger *ledger = context;
    bool failing = false;
    do {
        struct error err = {0};
        bool tended = history_tend(&ledger->history, ledger->retention_ms, &err);
        bool failed = !catalog_commit(&ledger->catalog, &err) || !tended;
        if (failed && !failing)
            LOG_ERROR("ledger_not_written", "cause", err.message);
        failing = failed;
    } while (await_work(ledger));
    return NULL;
}

static bool open_books(struct ledger *ledger, const char *dir, struct error *err)
{
    AUTO(arena) arena = {0};
    const char *history = path_join(&arena, dir, "history");
    if (!dir_make(dir, 0700, err) || !chain_open(&ledger->chain, dir, !file_exists(history), err) ||
        !history_open(&ledger->history, history, &ledger->chain.name, ledger->chain.serial, err) ||
        !book_sync_folder(dir, err))
        return false;
    /* The thread tries again, and reports a failure. */
    bool tended = history_tend(&ledger->history, ledger->retention_ms, NULL);
    (void)tended;
    return catalog_open(&ledger->catalog, path_join(&arena, dir, "index"), &ledger->history, err);
}

struct ledger *ledger_open(const char *dir, uint64_t retention_ms, struct error *err)
{
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    ledger->retention_ms = retention_ms;
    ledger->upkeep_started =
        open_books(ledger, dir, err) && thread_start(&ledger->upkeep, run_upkeep, ledger, err);
    if (ledger->upkeep_started)
        return ledger;
    ledger_close(ledger);
    return NULL;
}

static void stop_upkeep(struct ledger *ledger)
{
    pthread_mutex_lock(&ledger->history.lock);
    ledger->catalog.closing = true;
    pthread_cond_signal(&ledger->work);
    pthread_mutex_unlock(&ledger->history.lock);
    pthread_join(ledger->upkeep, NULL);
    struct error err = {0};
    if (!history_sync(&ledger->history, UINT64_MAX, &err) ||
        !catalog_commit(&ledger->catalog, &err))
        LOG_ERROR("ledger_not_written", "cause", err.message);
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger)
        return;
    if (ledger->upkeep_started)
        stop_upkeep(ledger);
    catalog_release(&ledger->catalog);
    history_release(&ledger->history);
    chain_release(&ledger->chain);
    free(ledger);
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
    if (!book_frame_start(&frame, buf_bytes(&packed), err))
        return false;
    rows_add_event(&rows, event, (struct place){0});

    struct catalog *catalog = &ledger->catalog;
    HOLD(&ledger->history.lock);
    if (catalog->older.count + catalog->newer.count > MAX_WAITING_ROWS)
        return FAIL(err, ERR_IO, "the index of the ledger in %s is too far behind; see the log",
                    ledger->chain.dir);
    struct place place = {history_next_serial(&ledger->history), ledger->history.end.offset};
    book_frame_finish(&frame, place.serial);
    if (!history_append(&ledger->history, place.serial, buf_bytes(&frame), err))
        return false;
    stamp(event, place.serial);
    EACH (row, &rows) {
        row->place = place;
        rows_add(&catalog->newer, row);
        if (catalog->newer.count == BATCH_ROWS)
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
