#include "storage/ledger/fetch_log.h"

#include "common/log.h"
#include "proto/wire/message.h"
#include "storage/ledger/fetch_format.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_FETCH_SIZE = 64 << 10, /* Keeps the blocks of a table small. */
    MAX_LOGGED = 1 << 22,
};

static size_t bucket_of(const struct fetch_key *key)
{
    return prefix_of(key->hash) % LOG_BUCKETS;
}

static void describe(struct prepared_fetch *prepared, const Cubby__Fetch *fetch)
{
    prepared->key = fetch_key_of(fetch->id);
    prepared->reader = fetch_reader_pack(&prepared->arena, fetch);
    prepared->anonymous = fetch->anonymous;
}

static void remember(struct fetch_log *log, const struct prepared_fetch *fetch, uint64_t serial)
{
    struct posting posting = {serial, fetch_readers_add(&log->readers, fetch->reader),
                              fetch->anonymous};
    size_t *bucket = &log->buckets[bucket_of(&fetch->key)];
    PUSH(&log->arena, &log->fetches, (struct logged_fetch){fetch->key, posting, *bucket});
    *bucket = log->fetches.count;
}

bool fetch_log_create(struct fetch_log *log, const char *path, const struct ledger_name *name,
                      struct error *err)
{
    AUTO(buf) header = {0};
    segment_add_header(&header, SEGMENT_EVENTS, name);
    log->path = arena_strdup(&log->arena, path);
    log->size = header.size;
    if ((log->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
        return FAIL_ERRNO(err, "cannot create %s", path);
    if (segment_write(log->fd, 0, buf_bytes(&header), err))
        return true;
    unlink(path);
    return FAIL_IN(err, "%s", path);
}

bool fetch_log_load(struct fetch_log *log, const char *path, struct error *err)
{
    AUTO(buf) file = {0};
    struct ledger_name name;
    struct error cause = {0};
    log->path = arena_strdup(&log->arena, path);
    log->fd = -1;
    if (!file_read(path, &file, err))
        return false;
    if (!segment_read_header(buf_bytes(&file), SEGMENT_EVENTS, &name, &cause) &&
        cause.code == ERR_UNSUPPORTED)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);
    struct segment_scan scan = {.file = buf_bytes(&file)};
    for (struct segment_frame frame; segment_next(&scan, &frame);) {
        AUTO(prepared_fetch) fetch = {0};
        struct bytes packed;
        const Cubby__Event *event = segment_event(&frame, &fetch.arena, &packed);
        if (!event || event->what_case != CUBBY__EVENT__WHAT_FETCH)
            continue;
        describe(&fetch, event->fetch);
        remember(log, &fetch, frame.serial);
    }
    if (scan.gaps || segment_tail_damaged(&scan))
        LOG_WARN("ledger_damaged", "path", path);
    return true;
}

void fetch_log_release(struct fetch_log *log)
{
    if (log->path)
        close_at(&log->fd);
    fetch_readers_release(&log->readers);
    arena_release(&log->arena);
}

bool fetch_prepare(struct prepared_fetch *fetch, const Cubby__Event *event, struct error *err)
{
    struct bytes packed = message_bytes(&fetch->arena, &event->base);
    if (packed.size > MAX_FETCH_SIZE)
        return FAIL(err, ERR_LIMIT, "a fetch of %zu bytes is too large for the ledger",
                    packed.size);
    describe(fetch, event->fetch);
    return segment_frame_start(&fetch->frame, packed, err);
}

void prepared_fetch_release(struct prepared_fetch *fetch)
{
    buf_release(&fetch->frame);
    arena_release(&fetch->arena);
}

bool fetch_log_append(struct fetch_log *log, struct prepared_fetch *fetch, uint64_t serial,
                      struct error *err)
{
    if (log->fetches.count >= MAX_LOGGED)
        return FAIL(err, ERR_IO, "%s is full, and has not been sorted; see the log", log->path);
    segment_frame_finish(&fetch->frame, serial);
    if (!segment_write(log->fd, log->size, buf_bytes(&fetch->frame), err))
        return FAIL_IN(err, "%s", log->path);
    log->size += fetch->frame.size;
    remember(log, fetch, serial);
    return true;
}

void fetch_log_find(const struct fetch_log *log, const struct fetch_key *key, struct arena *arena,
                    struct postings *found)
{
    size_t low = found->count;
    for (size_t at = log->buckets[bucket_of(key)]; at; at = log->fetches.items[at - 1].earlier)
        if (memcmp(&log->fetches.items[at - 1].key, key, sizeof *key) == 0)
            PUSH(arena, found, log->fetches.items[at - 1].posting);
    for (size_t high = found->count; low + 1 < high; low++) {
        struct posting newer = found->items[low];
        found->items[low] = found->items[--high];
        found->items[high] = newer;
    }
}

static int compare_fetches(const void *left_place, const void *right_place)
{
    const struct logged_fetch *left = *(const struct logged_fetch *const *)left_place;
    const struct logged_fetch *right = *(const struct logged_fetch *const *)right_place;
    int order = memcmp(&left->key, &right->key, sizeof left->key);
    return order ? order : (left > right) - (left < right);
}

bool fetch_log_sort_into(const struct fetch_log *log, struct table_writer *writer,
                         struct error *err)
{
    size_t count = log->fetches.count;
    AUTO_FREE const struct logged_fetch **sorted = xcalloc(count + 1, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &log->fetches.items[i];
    qsort(sorted, count, sizeof *sorted, compare_fetches);
    for (size_t i = 0; i < count; i++)
        if (!table_writer_add(writer, &sorted[i]->key, sorted[i]->posting, err))
            return false;
    return true;
}
