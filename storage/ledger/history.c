#include "storage/ledger/history.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/sync.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SEGMENT_SIZE = 32 << 20,
    SEGMENTS_PER_RETENTION = 16,
    NAME_DIGITS = 16,
};

char *history_path(const char *dir, uint64_t segment)
{
    return xprintf("%s/%0*" PRIu64, dir, NAME_DIGITS, segment);
}

bool history_list(struct arena *arena, const char *dir, struct segments *segments,
                  struct error *err)
{
    struct strings names;
    if (!dir_list(arena, dir, &names, err))
        return false;
    EACH (name, &names) {
        uint64_t segment = strtoull(*name, NULL, 10);
        if (segment && strlen(*name) == NAME_DIGITS && strspn(*name, "0123456789") == NAME_DIGITS)
            PUSH(arena, segments, segment);
    }
    return true;
}

static bool write_header(struct history *history, int fd, struct error *err)
{
    AUTO(buf) header = {0};
    segment_add_header(&header, SEGMENT_EVENTS, &history->name);
    return pwrite(fd, header.data, header.size, 0) == (ssize_t)header.size ||
           FAIL_ERRNO(err, "cannot write in %s", history->dir);
}

/* Leaves the old descriptor to the caller. */
static bool start_segment(struct history *history, struct error *err)
{
    uint64_t segment = timeline_next(history->timeline);
    AUTO_FREE char *path = history_path(history->dir, segment);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot create %s", path);
    if (!write_header(history, fd, err)) {
        close(fd);
        unlink(path);
        return false;
    }
    history->fd = fd;
    history->end = (struct position){segment, SEGMENT_HEADER_SIZE};
    PUSH(&history->arena, &history->segments, segment);
    return true;
}

static bool resume_segment(struct history *history, uint64_t segment, struct error *err)
{
    AUTO_FREE char *path = history_path(history->dir, segment);
    AUTO(buf) file = {0};
    if ((history->fd = open(path, O_RDWR | O_CLOEXEC)) < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    if (!fd_read_all(history->fd, &file, err))
        return FAIL_IN(err, "%s", path);
    struct error cause = {0};
    struct ledger_name name;
    bool has_header = segment_read_header(buf_bytes(&file), SEGMENT_EVENTS, &name, &cause);
    if (cause.code == ERR_UNSUPPORTED)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);

    struct segment_scan scan = {.file = buf_bytes(&file), .serial = segment};
    for (struct segment_frame frame; segment_next(&scan, &frame);) {
    }
    if (scan.gaps || segment_tail_damaged(&scan))
        LOG_WARN("ledger_damaged", "path", path);
    timeline_note_serial(history->timeline, scan.serial);
    history->end = (struct position){segment, scan.offset};
    return (has_header || write_header(history, history->fd, err)) &&
           (ftruncate(history->fd, (off_t)scan.offset) == 0 ||
            FAIL_ERRNO(err, "cannot cut %s", path));
}

/* Release 0.1.0 went on from the last serial when the clock came back from the future, and kept no
 * record of that. The time of a segment's file tells when its last event really came. */
static void date_by_files(struct history *history)
{
    int64_t latest = 0;
    EACH (segment, &history->segments) {
        AUTO_FREE char *path = history_path(history->dir, *segment);
        struct stat status;
        if (*segment < (uint64_t)clock_wall_ns() / 1000)
            latest = (int64_t)*segment;
        else if (stat(path, &status) == 0 && clock_ns_of(status.st_mtim) / 1000 > latest)
            timeline_note_time(history->timeline, *segment, clock_ns_of(status.st_mtim) / 1000);
    }
}

bool history_open(struct history *history, const char *dir, const struct ledger_name *name,
                  struct timeline *timeline, struct error *err)
{
    history->dir = arena_strdup(&history->arena, dir);
    history->name = *name;
    history->timeline = timeline;
    history->fd = -1;
    struct segments *segments = &history->segments;
    if (!dir_make(dir, 0700, err) || !history_list(&history->arena, dir, segments, err))
        return false;
    if (timeline->count == 1)
        date_by_files(history);
    if (!(segments->count ? resume_segment(history, segments->items[segments->count - 1], err)
                          : start_segment(history, err)))
        return false;
    history->floor = segments->items[0];
    history->written = timeline_last(timeline);
    return dir_sync(dir, err);
}

void history_release(struct history *history)
{
    if (history->dir)
        close_at(&history->fd);
    arena_release(&history->arena);
}

bool history_append(struct history *history, uint64_t serial, struct bytes frame, struct error *err)
{
    if (!segment_write(history->fd, history->end.offset, frame, err))
        return FAIL_IN(err, "the ledger in %s", history->dir);
    history->end.offset += frame.size;
    history->written = serial;
    return true;
}

static uint64_t last_written(struct history *history)
{
    HOLD(&history->lock);
    return history->written;
}

bool history_sync(struct history *history, uint64_t serial, struct error *err)
{
    HOLD(&history->sync_lock);
    uint64_t written = last_written(history);
    if (history->synced >= serial || history->synced == written)
        return true;
    if (fdatasync(history->fd) != 0)
        return FAIL_ERRNO(err, "cannot sync the ledger in %s", history->dir);
    history->synced = written;
    return true;
}

static bool rotate(struct history *history, uint64_t longest_us, struct error *err)
{
    HOLD(&history->sync_lock);
    int old = history->fd;
    pthread_mutex_lock(&history->lock);
    struct position end = history->end;
    struct timeline *timeline = history->timeline;
    int64_t now = timeline_time_of(timeline, timeline_next(timeline));
    int64_t age = now - timeline_time_of(timeline, end.segment);
    bool is_old = end.offset > SEGMENT_HEADER_SIZE && age > 0 && (uint64_t)age > longest_us;
    bool due = is_old || end.offset >= SEGMENT_SIZE, started = due && start_segment(history, err);
    pthread_mutex_unlock(&history->lock);
    if (!started)
        return !due;
    bool synced = fdatasync(old) == 0 || FAIL_ERRNO(err, "cannot sync in %s", history->dir);
    close(old);
    return synced && dir_sync(history->dir, err);
}

/* A segment's events are all older than the name of the next one. Returns 0 if none is due. */
static uint64_t take_expired(struct history *history, uint64_t retention_ms)
{
    HOLD(&history->lock);
    struct segments *segments = &history->segments;
    uint64_t oldest = segments->items[0];
    if (segments->count < 2 ||
        !timeline_has_aged(history->timeline, segments->items[1], retention_ms))
        return 0;
    memmove(segments->items, segments->items + 1, --segments->count * sizeof oldest);
    history->floor = segments->items[0];
    return oldest;
}

bool history_rotate(struct history *history, uint64_t retention_ms, struct error *err)
{
    for (uint64_t segment; retention_ms && (segment = take_expired(history, retention_ms));) {
        AUTO_FREE char *path = history_path(history->dir, segment);
        unlink(path);
    }
    bool for_ever = !retention_ms || retention_ms > UINT64_MAX / 1000;
    return rotate(history, for_ever ? UINT64_MAX : retention_ms * 1000 / SEGMENTS_PER_RETENTION,
                  err);
}

static size_t count_up_to(const struct segments *segments, uint64_t serial)
{
    size_t low = 0;
    BISECT(low, segments->count, middle, segments->items[middle] <= serial);
    return low;
}

uint64_t history_segment_after(struct history *history, uint64_t segment)
{
    HOLD(&history->lock);
    size_t next = count_up_to(&history->segments, segment);
    return next < history->segments.count ? history->segments.items[next] : 0;
}

unsigned history_percent_before(struct history *history, uint64_t segment)
{
    HOLD(&history->lock);
    size_t before = segment ? count_up_to(&history->segments, segment - 1) : 0;
    return (unsigned)(100 * before / history->segments.count);
}

static uint64_t segment_with(struct history *history, uint64_t serial)
{
    HOLD(&history->lock);
    size_t next = count_up_to(&history->segments, serial);
    return next ? history->segments.items[next - 1] : 0;
}

bool history_read(struct history *history, struct history_reader *reader, struct location location,
                  struct arena *arena, struct segment_frame *frame)
{
    uint64_t segment = segment_with(history, location.serial);
    if (segment && segment != reader->segment) {
        AUTO_FREE char *path = history_path(history->dir, segment);
        history_reader_release(reader);
        *reader = (struct history_reader){segment, open(path, O_RDONLY | O_CLOEXEC)};
    }
    return segment && segment_read(reader->fd, location, arena, frame);
}

bool history_search(struct history *history, uint64_t serial, struct arena *arena,
                    struct segment_frame *frame)
{
    AUTO(buf) file = {0};
    AUTO(history_reader) reader = {0};
    AUTO_FREE char *path = history_path(history->dir, segment_with(history, serial));
    if (!file_read(path, &file, NULL))
        return false;
    struct segment_scan scan = {.file = buf_bytes(&file)};
    while (scan.serial < serial && segment_next(&scan, frame)) {
    }
    return scan.serial == serial &&
           history_read(history, &reader,
                        (struct location){serial, scan.offset - frame->whole.size}, arena, frame);
}

void history_reader_release(struct history_reader *reader)
{
    if (reader->segment)
        close_at(&reader->fd);
}
