#include "storage/ledger/history.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/sync.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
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

static uint64_t now_us(void)
{
    return (uint64_t)clock_wall_ns() / 1000;
}

uint64_t history_next_serial(struct history *history)
{
    uint64_t now = now_us();
    return history->serial = now > history->serial ? now : history->serial + 1;
}

static bool write_header(struct history *history, int fd, struct error *err)
{
    AUTO(buf) header = {0};
    segment_add_header(&header, &history->name);
    return pwrite(fd, header.data, header.size, 0) == (ssize_t)header.size ||
           FAIL_ERRNO(err, "cannot write in %s", history->dir);
}

/* Leaves the old descriptor to the caller. */
static bool start_segment(struct history *history, struct error *err)
{
    uint64_t segment = history_next_serial(history);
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
    bool has_header = segment_read_header(buf_bytes(&file), &name, &cause);
    if (cause.code == ERR_UNSUPPORTED)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);

    struct segment_scan scan = {.file = buf_bytes(&file), .serial = segment};
    for (struct segment_frame frame; segment_next(&scan, &frame);) {
    }
    if (scan.gaps || segment_tail_damaged(&scan))
        LOG_WARN("ledger_damaged", "path", path);
    if (history->serial < scan.serial)
        history->serial = scan.serial;
    history->end = (struct position){segment, scan.offset};
    return (has_header || write_header(history, history->fd, err)) &&
           (ftruncate(history->fd, (off_t)scan.offset) == 0 ||
            FAIL_ERRNO(err, "cannot cut %s", path));
}

bool history_open(struct history *history, const char *dir, const struct ledger_name *name,
                  uint64_t serial, struct error *err)
{
    history->dir = arena_strdup(&history->arena, dir);
    history->name = *name;
    history->serial = serial;
    history->fd = -1;
    struct segments *segments = &history->segments;
    if (!dir_make(dir, 0700, err) || !history_list(&history->arena, dir, segments, err) ||
        !(segments->count ? resume_segment(history, segments->items[segments->count - 1], err)
                          : start_segment(history, err)))
        return false;
    history->written = history->serial;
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
    uint64_t now = now_us();
    bool is_old =
        end.offset > SEGMENT_HEADER_SIZE && now > end.segment && now - end.segment > longest_us;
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
    uint64_t now = now_us(), oldest = segments->items[0];
    if (segments->count < 2 || segments->items[1] > now ||
        (now - segments->items[1]) / 1000 < retention_ms)
        return 0;
    memmove(segments->items, segments->items + 1, --segments->count * sizeof oldest);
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

uint64_t history_floor(struct history *history)
{
    HOLD(&history->lock);
    return history->segments.items[0];
}

static size_t count_up_to(const struct segments *segments, uint64_t serial)
{
    size_t low = 0, high = segments->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (segments->items[middle] <= serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t history_segment_after(struct history *history, uint64_t segment)
{
    HOLD(&history->lock);
    size_t next = count_up_to(&history->segments, segment);
    return next < history->segments.count ? history->segments.items[next] : 0;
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

void history_reader_release(struct history_reader *reader)
{
    if (reader->segment)
        close_at(&reader->fd);
}
