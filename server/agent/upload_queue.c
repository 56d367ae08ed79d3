#include "server/agent/upload_queue.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "server/agent/upload_writers.h"

#include <fcntl.h>
#include <stdlib.h>

enum {
    MAX_UPLOADS = 100000,
    SHARE_OF_STORE = 2,
    MAX_STRIKES = 3,
};

struct destination {
    LIST_ENTRY(destination) place;
    struct writers writers;
    struct backlog backlog;
};

/* One try of one upload. */
struct attempt {
    struct upload_queue *queue;
    struct destination *destination;
    struct writer *writer;
    struct backlog_item item;
    struct paced_upload paced;
    int64_t started_ms, timeout_ms;
    unsigned failures_before; /* Of the writer. */
    struct error err;
};

enum outcome {
    SENT,
    NOT_ACCEPTED, /* The remote takes no results from this writer, or it cannot sign. */
    NOT_REACHED,
    FAILED,
    UNREADABLE,
};

/* The functions up to take() need the lock. */

static uint64_t next_serial(struct upload_queue *queue)
{
    return ++queue->last_serial;
}

static struct destination *find_destination(struct upload_queue *queue, const struct digest *name)
{
    struct destination *destination;
    LIST_FOREACH (destination, &queue->destinations, place)
        if (digest_equal(&destination->backlog.destination, name))
            break;
    return destination;
}

static struct destination *open_destination(struct upload_queue *queue, const struct digest *name)
{
    struct destination *destination = xcalloc(1, sizeof *destination);
    backlog_open(&destination->backlog, queue->dir_fd, name);
    if (destination->backlog.last_serial > queue->last_serial)
        queue->last_serial = destination->backlog.last_serial;
    LIST_INSERT_HEAD(&queue->destinations, destination, place);
    return destination;
}

static void close_destination(struct destination *destination)
{
    writers_release(&destination->writers);
    backlog_close(&destination->backlog);
    LIST_REMOVE(destination, place);
    free(destination);
}

static void close_if_empty(struct destination *destination)
{
    if (!destination->backlog.count)
        close_destination(destination);
}

static struct writer *enrol(struct upload_queue *queue, struct destination *destination,
                            struct upload_settings settings)
{
    return writers_enrol(&destination->writers, settings.remote, settings.timeout_ms,
                         &queue->last_serial);
}

/* Returns when the next upload is due. If that is now, `next` names it. */
static int64_t find_next(struct upload_queue *queue, struct attempt *next)
{
    int64_t now_ms = clock_steady_ms(), first_ms = INT64_MAX;
    struct destination *destination;
    LIST_FOREACH (destination, &queue->destinations, place)
        for (size_t i = 0; i < destination->backlog.count; i++) {
            const struct backlog_item *item = &destination->backlog.oldest[i];
            struct writer *writer =
                item->busy ? NULL
                           : writers_choose(&destination->writers, item->writer, queue->flushing);
            if (!writer)
                continue;
            int64_t item_ms = writer_due_ms(writer, queue->flushing);
            if (item_ms <= now_ms) {
                *next = (struct attempt){queue,
                                         destination,
                                         writer,
                                         *item,
                                         .started_ms = now_ms,
                                         .timeout_ms = writer->timeout_ms,
                                         .failures_before = writer->failures};
                return now_ms;
            }
            first_ms = item_ms < first_ms ? item_ms : first_ms;
        }
    *next = (struct attempt){0};
    return first_ms;
}

static bool is_sending(struct upload_queue *queue, bool with_retries)
{
    struct destination *destination;
    LIST_FOREACH (destination, &queue->destinations, place)
        if (writers_are_sending(&destination->writers, with_retries))
            return true;
    return false;
}

static void count_loss(struct upload_queue *queue, const char *cause)
{
    LOG_WARN("upload_failed", "cause", cause);
    counters_add_one(queue->counters, "uploads_failed", 1);
}

static void pause_writer(struct upload_queue *queue, const struct attempt *attempt, bool reached)
{
    if (attempt->writer->failures > attempt->failures_before)
        return; /* Another sender has met the same failure. */
    bool silent = !reached && clock_steady_ms() - attempt->started_ms >= attempt->timeout_ms;
    writer_note_failure(attempt->writer, attempt->err.code, reached);
    if (queue->flushing)
        writer_spend_try(attempt->writer, silent);
}

/* Most failures may pass, such as a full disk. But one that strikes this upload again and again,
 * while others get through, is its own. It goes to the end, so that it holds up no other. */
static void settle_failure(struct upload_queue *queue, const struct attempt *attempt,
                           struct backlog_item *item)
{
    enum error_code code = attempt->err.code;
    bool is_own = code != ERR_UNAVAILABLE && code != ERR_DENIED && attempt->writer->succeeded;
    uint64_t strikes = item->strikes + is_own;
    if (code == ERR_INVALID || code == ERR_CORRUPT || strikes >= MAX_STRIKES) {
        count_loss(queue, attempt->err.message);
        backlog_remove(&attempt->destination->backlog, item);
    } else {
        backlog_move_to_end(&attempt->destination->backlog, item, next_serial(queue), strikes);
        pause_writer(queue, attempt, true);
    }
}

static void settle(struct upload_queue *queue, const struct attempt *attempt, enum outcome outcome)
{
    struct writer *writer = attempt->writer;
    struct backlog *backlog = &attempt->destination->backlog;
    struct backlog_item *item = backlog_find(backlog, attempt->item.serial);
    item->busy = false;
    writer->sending--;
    switch (outcome) {
    case SENT:
    case NOT_ACCEPTED:
        writer_note_answer(writer, outcome == SENT);
        /* A reader's own results are not meant to be shared. Another caller's wait for a writer. */
        if (outcome == SENT || item->writer == writer->tag)
            backlog_remove(backlog, item);
        break;
    case NOT_REACHED:
        pause_writer(queue, attempt, false);
        break;
    case FAILED:
        settle_failure(queue, attempt, item);
        break;
    case UNREADABLE:
        count_loss(queue, attempt->err.message);
        backlog_remove(backlog, item);
        break;
    }
    close_if_empty(attempt->destination);
    pthread_cond_broadcast(&queue->changed);
}

/* False when the thread is to end. */
static bool take(struct upload_queue *queue, struct attempt *attempt)
{
    while (!queue->closing) {
        int64_t next_ms = find_next(queue, attempt);
        if (attempt->writer) {
            backlog_find(&attempt->destination->backlog, attempt->item.serial)->busy = true;
            attempt->writer->sending++;
            return true;
        }
        if (next_ms != INT64_MAX)
            sync_wait_until(&queue->changed, &queue->lock, next_ms);
        else if (is_sending(queue, true))
            pthread_cond_wait(&queue->changed, &queue->lock);
        else
            break;
    }
    return false;
}

static bool is_closing(void *context)
{
    const struct attempt *attempt = context;
    return attempt->queue->closing;
}

static size_t pace(void *context, size_t size)
{
    struct attempt *attempt = context;
    return attempt->queue->flushing ? SIZE_MAX : upload_pace_admit(&attempt->paced, size);
}

/* Without the lock. What it uses of the writer and the backlog stays while the item is busy. */
static enum outcome send_item(struct attempt *attempt)
{
    struct upload_queue *queue = attempt->queue;
    struct pooled_remote *remote = attempt->writer->remote;
    struct error *err = &attempt->err;
    struct wait_limit wait = {attempt->timeout_ms, is_closing, .context = attempt};
    attempt->paced = (struct paced_upload){&remote->pace,
                                           .look_up = {remote->remote, queue->cache->store, wait}};
    wait.purpose = WAIT_UPLOAD;
    wait.pace = pace;

    struct upload_route route = {queue->cache, queue->counters, .origin_lock = &queue->origin_lock};
    if (!upload_reach(&route, remote, wait, err))
        return NOT_REACHED;
    if (!route.accepts_results)
        return NOT_ACCEPTED;
    AUTO(arena) arena = {0};
    const Local__Upload *upload =
        backlog_read(&attempt->destination->backlog, &attempt->item, &arena, err);
    if (!upload)
        return err->code == ERR_CORRUPT || err->code == ERR_NOT_FOUND ? UNREADABLE : FAILED;
    if (upload->signs && !upload_would_be_signed(remote))
        return NOT_ACCEPTED;
    return upload_send(&route, upload, err) ? SENT : queue->closing ? NOT_REACHED : FAILED;
}

static void work(void *context)
{
    struct upload_queue *queue = context;
    HOLD(&queue->lock);
    for (struct attempt attempt; take(queue, &attempt);) {
        pthread_mutex_unlock(&queue->lock);
        enum outcome outcome = send_item(&attempt);
        if ((outcome == NOT_REACHED || outcome == FAILED) && !queue->closing)
            counters_set_remote_error(queue->counters, &attempt.err);
        pthread_mutex_lock(&queue->lock);
        settle(queue, &attempt, outcome);
    }
    queue->sender_count--;
    pthread_cond_broadcast(&queue->changed);
}

/* These four need the lock. */

static struct backlog_totals totals_of(struct upload_queue *queue, const struct digest *name)
{
    struct backlog_totals sum = {0};
    struct destination *destination;
    LIST_FOREACH (destination, &queue->destinations, place)
        if (!name || digest_equal(&destination->backlog.destination, name)) {
            sum.uploads += destination->backlog.totals.uploads;
            sum.entries += destination->backlog.totals.entries;
            sum.bytes += destination->backlog.totals.bytes;
        }
    return sum;
}

static void wake_senders(struct upload_queue *queue)
{
    uint64_t uploads = totals_of(queue, NULL).uploads;
    while (queue->sender_count < MAX_SENDERS && queue->sender_count < uploads &&
           thread_group_start(&queue->senders, work, queue, NULL))
        queue->sender_count++;
    pthread_cond_broadcast(&queue->changed);
}

/* False if there is none that is not being sent. */
static bool drop_oldest(struct upload_queue *queue)
{
    struct destination *destination, *holder = NULL;
    struct backlog_item *oldest = NULL;
    LIST_FOREACH (destination, &queue->destinations, place) {
        struct backlog_item *item = destination->backlog.oldest;
        const struct backlog_item *end = item + destination->backlog.count;
        while (item < end && item->busy)
            item++;
        if (item < end && (!oldest || item->serial < oldest->serial)) {
            oldest = item;
            holder = destination;
        }
    }
    if (!oldest)
        return false;
    backlog_remove(&holder->backlog, oldest);
    close_if_empty(holder);
    return true;
}

static void make_room(struct upload_queue *queue, uint64_t size, uint64_t limit)
{
    for (;;) {
        struct backlog_totals totals = totals_of(queue, NULL);
        bool fits = totals.uploads < MAX_UPLOADS && (!limit || totals.bytes + size <= limit);
        if (fits || !drop_oldest(queue))
            return;
        count_loss(queue, "the queue is full, and it was the oldest");
    }
}

bool upload_queue_open(struct upload_queue *queue, const char *dir, struct local_cache *cache,
                       struct counters *counters, struct error *err)
{
    AUTO(arena) arena = {0};
    struct strings names;
    if (!dir_make(dir, 0700, err) || !dir_list(&arena, dir, &names, err))
        return false;
    int fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", dir);
    /* By the clock, so that no writer gets the tag of an earlier daemon's. */
    *queue =
        (struct upload_queue){cache, counters, fd, .last_serial = (uint64_t)clock_wall_ns() / 1000};
    struct digest destination;
    EACH (name, &names)
        if (backlog_name_read(*name, &destination))
            close_if_empty(open_destination(queue, &destination));
    return true;
}

void upload_queue_cancel(struct upload_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closing = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    thread_group_join(&queue->senders);
}

void upload_queue_release(struct upload_queue *queue)
{
    if (!queue->cache)
        return;
    upload_queue_cancel(queue);
    for (struct destination *next, *at = LIST_FIRST(&queue->destinations); at; at = next) {
        next = LIST_NEXT(at, place);
        close_destination(at);
    }
    close_at(&queue->dir_fd);
}

void upload_queue_add(struct upload_queue *queue, struct upload_settings settings,
                      const Local__Publish *compile)
{
    AUTO(arena) arena = {0};
    AUTO(buf) file = {0};
    struct backlog_item item = {0};
    Local__Upload *upload =
        upload_make(queue->cache, settings.remote, compile, &arena, &item.bytes);
    if (!upload->n_entries)
        return;
    upload->destination = field_of(BYTES_IN(settings.destination.hash));
    backlog_pack(upload, &file);
    item.entries = upload->n_entries;
    item.bytes += file.size;
    uint64_t limit = store_usage(queue->cache->store).max_size / SHARE_OF_STORE;

    HOLD(&queue->lock);
    make_room(queue, item.bytes, limit);
    struct destination *destination = find_destination(queue, &settings.destination);
    if (!destination)
        destination = open_destination(queue, &settings.destination);
    item.writer = enrol(queue, destination, settings)->tag;
    item.serial = next_serial(queue);
    struct error err = {0};
    if (!backlog_add(&destination->backlog, item, buf_bytes(&file), &err))
        count_loss(queue, err.message);
    close_if_empty(destination);
    wake_senders(queue);
}

void upload_queue_offer(struct upload_queue *queue, struct upload_settings settings)
{
    HOLD(&queue->lock);
    struct destination *destination = find_destination(queue, &settings.destination);
    uint64_t latest = queue->last_serial;
    if (destination && enrol(queue, destination, settings)->tag > latest)
        wake_senders(queue);
}

void upload_queue_retry(struct upload_queue *queue)
{
    HOLD(&queue->lock);
    struct destination *destination;
    LIST_FOREACH (destination, &queue->destinations, place)
        writers_end_pauses(&destination->writers);
    wake_senders(queue);
}

/* A long queue takes seconds, so callers get the lock in between. */
void upload_queue_clear(struct upload_queue *queue)
{
    uint64_t dropped = 0;
    for (uint64_t most = upload_queue_totals(queue, NULL).uploads; dropped < most; dropped++) {
        HOLD(&queue->lock);
        if (!drop_oldest(queue))
            break;
    }
    if (dropped)
        counters_add_one(queue->counters, "uploads_cleared", dropped);
}

struct backlog_totals upload_queue_totals(struct upload_queue *queue,
                                          const struct digest *destination)
{
    HOLD(&queue->lock);
    return totals_of(queue, destination);
}

bool upload_queue_is_busy(struct upload_queue *queue)
{
    HOLD(&queue->lock);
    return is_sending(queue, false);
}

void upload_queue_limit_flush(struct upload_queue *queue, int64_t duration_ms)
{
    HOLD(&queue->lock);
    int64_t deadline_ms = clock_steady_ms() + duration_ms;
    if (!queue->deadline_ms || deadline_ms < queue->deadline_ms)
        queue->deadline_ms = deadline_ms;
    pthread_cond_broadcast(&queue->changed);
}

void upload_queue_flush(struct upload_queue *queue, int64_t default_ms)
{
    HOLD(&queue->lock);
    if (!queue->deadline_ms)
        queue->deadline_ms = clock_steady_ms() + default_ms;
    queue->flushing = true;
    wake_senders(queue);
    while (queue->sender_count &&
           sync_wait_until(&queue->changed, &queue->lock, queue->deadline_ms)) {
    }
}
