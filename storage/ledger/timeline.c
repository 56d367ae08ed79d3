#include "storage/ledger/timeline.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/sync.h"

#include <endian.h>
#include <string.h>

#define DAY_US (INT64_C(24) * 3600 * 1000 * 1000)
/* How long the server must have run before a gap in the clock's readings counts as time. */
#define DOUBT_US (7 * DAY_US)
/* Serials that are ahead of the clock advance across a gap too, so that they still grow after a
 * restore from a back-up. The limit keeps a clock that swings by decades from using them up. */
#define LONGEST_LEAP_US (366 * DAY_US)
#define SERIAL_LIMIT (UINT64_C(1) << 60)

struct stored_era {
    uint64_t first, last, clock;
};

static int64_t least(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static int64_t now_us(void)
{
    int64_t now = clock_wall_ns() / 1000;
    return now > 0 ? now : 0;
}

static int64_t length_of(const struct era *era)
{
    return (int64_t)(era->last - era->first);
}

static int64_t last_reading(const struct era *era)
{
    return era->clock + length_of(era);
}

static struct era *present(struct timeline *timeline)
{
    return &timeline->eras[timeline->count - 1];
}

/* The clock fell back before this era, and afterwards leapt to where it would have been. */
static bool was_behind(const struct timeline *timeline, const struct era *era, int64_t next_start)
{
    for (const struct era *earlier = timeline->eras; earlier < era; earlier++)
        if (last_reading(era) + STEP_US < last_reading(earlier) &&
            last_reading(earlier) + length_of(era) <= next_start + STEP_US)
            return true;
    return false;
}

/* An era whose clock was wrong is moved, so that it ends where the next starts. One that only
 * overlaps the next stays, and timeline_time_of() cuts it off. */
static void date_eras(struct timeline *timeline)
{
    present(timeline)->start = present(timeline)->clock;
    for (struct era *era = present(timeline) - 1; era > timeline->eras; era--) {
        int64_t next = era[1].start;
        bool wrong = era->clock > next || was_behind(timeline, era, next);
        era->start = wrong ? next - least(length_of(era), next) : era->clock;
    }
}

static void start_era(struct timeline *timeline, struct era era)
{
    struct era *eras = timeline->eras;
    if (timeline->count == MAX_ERAS) {
        eras[0].last = eras[1].last;
        memmove(eras + 1, eras + 2, (--timeline->count - 1) * sizeof *eras);
    }
    eras[timeline->count++] = era;
    timeline->unsaved = true;
    date_eras(timeline);
}

static bool read_eras(struct timeline *timeline, struct bytes file)
{
    struct segment_scan scan = {.file = file};
    struct segment_frame frame;
    struct stored_era stored;
    if (!segment_next(&scan, &frame) || frame.payload.size % sizeof stored)
        return false;
    size_t count = frame.payload.size / sizeof stored;
    for (size_t i = 0; i < count && count <= MAX_ERAS; i++) {
        memcpy(&stored, frame.payload.data + i * sizeof stored, sizeof stored);
        uint64_t first = le64toh(stored.first), last = le64toh(stored.last);
        if ((i ? first <= timeline->eras[i - 1].last : first != 0) || last < first ||
            last >= SERIAL_LIMIT || le64toh(stored.clock) > first)
            return false;
        timeline->eras[i] = (struct era){first, last, (int64_t)le64toh(stored.clock), 0};
    }
    if (count < 2 || count > MAX_ERAS)
        return false;
    timeline->count = count;
    date_eras(timeline);
    return true;
}

bool timeline_open(struct timeline *timeline, const char *path, const struct ledger_name *name,
                   bool *damaged, struct error *err)
{
    AUTO(buf) file = {0};
    struct error cause = {0};
    struct ledger_name found;
    timeline->path = xstrdup(path);
    timeline->name = *name;
    timeline->count = 1;
    bool read = file_read(path, &file, &cause) &&
                segment_read_header(buf_bytes(&file), SEGMENT_CLOCK, &found, &cause);
    if (!read && cause.code != ERR_NOT_FOUND && cause.code != ERR_CORRUPT)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);
    *damaged = cause.code != ERR_NOT_FOUND && !(read && read_eras(timeline, buf_bytes(&file)));
    return true;
}

void timeline_release(struct timeline *timeline)
{
    free_at(&timeline->path);
}

static bool take_unsaved(struct timeline *timeline, struct buf *eras)
{
    HOLD(&timeline->lock);
    for (size_t i = 0; timeline->unsaved && i < timeline->count; i++) {
        const struct era *era = &timeline->eras[i];
        struct stored_era stored = {htole64(era->first), htole64(era->last),
                                    htole64((uint64_t)era->clock)};
        buf_add(eras, &stored, sizeof stored);
    }
    timeline->unsaved = false;
    return eras->size;
}

bool timeline_save(struct timeline *timeline, struct error *err)
{
    AUTO(buf) eras = {0};
    AUTO(buf) file = {0};
    if (!take_unsaved(timeline, &eras))
        return true;
    segment_add_header(&file, SEGMENT_CLOCK, &timeline->name);
    segment_add_frame(&file, 1, buf_bytes(&eras));
    if (file_write_synced(timeline->path, buf_bytes(&file), 0600, err))
        return true;
    HOLD(&timeline->lock);
    timeline->unsaved = true;
    return false;
}

void timeline_stop(struct timeline *timeline)
{
    HOLD(&timeline->lock);
    timeline->unsaved = timeline->count > 1;
}

void timeline_note_serial(struct timeline *timeline, uint64_t serial)
{
    if (serial > present(timeline)->last && serial < SERIAL_LIMIT)
        present(timeline)->last = serial;
}

void timeline_note_time(struct timeline *timeline, uint64_t serial, int64_t time)
{
    struct era *era = present(timeline);
    int64_t now = now_us();
    if (serial <= era->first || serial >= SERIAL_LIMIT || (int64_t)serial < now + STEP_US ||
        time > now || time < era->clock)
        return;
    uint64_t last = era->last > serial ? era->last : serial;
    era->last = serial - 1;
    start_era(timeline, (struct era){serial, last, time, 0});
}

static uint64_t advance(struct timeline *timeline)
{
    struct era *era = present(timeline);
    int64_t now = now_us(), step = now - last_reading(era);
    if (!era->last || (step > -STEP_US && step < STEP_US))
        return era->last += step > 0 ? (uint64_t)step : 1;
    uint64_t first = era->last + (step > 0 ? (uint64_t)least(step, LONGEST_LEAP_US) : 1);
    first = first > (uint64_t)now ? first : (uint64_t)now;
    start_era(timeline, (struct era){first, first, now, 0});
    return first;
}

uint64_t timeline_next(struct timeline *timeline)
{
    HOLD(&timeline->lock);
    return advance(timeline);
}

uint64_t timeline_last(struct timeline *timeline)
{
    HOLD(&timeline->lock);
    return present(timeline)->last;
}

static int64_t time_of(const struct timeline *timeline, uint64_t serial)
{
    size_t low = 1;
    BISECT(low, timeline->count, middle, timeline->eras[middle].first <= serial);
    const struct era *era = &timeline->eras[low - 1];
    int64_t time =
        era->start + (int64_t)((serial < SERIAL_LIMIT ? serial : SERIAL_LIMIT) - era->first);
    return low < timeline->count ? least(time, era[1].start) : time;
}

int64_t timeline_time_of(struct timeline *timeline, uint64_t serial)
{
    HOLD(&timeline->lock);
    return time_of(timeline, serial);
}

uint64_t timeline_serial_at(struct timeline *timeline, int64_t time)
{
    HOLD(&timeline->lock);
    uint64_t low = 0;
    BISECT(low, SERIAL_LIMIT, middle, time_of(timeline, middle) < time);
    return low;
}

/* Nothing tells a server that was stopped for a year from a clock that is a year ahead. */
static int64_t time_ago(struct timeline *timeline, uint64_t duration_ms)
{
    int64_t duration =
        duration_ms < SERIAL_LIMIT / 1000 ? (int64_t)duration_ms * 1000 : (int64_t)SERIAL_LIMIT;
    advance(timeline);
    int64_t time = last_reading(present(timeline)) - duration, ran = 0;
    for (const struct era *era = present(timeline);
         era > timeline->eras && (ran += length_of(era)) < least(duration, DOUBT_US); era--)
        time -= era->start - least(era[-1].start + length_of(era - 1), era->start);
    return time;
}

int64_t timeline_ago(struct timeline *timeline, uint64_t duration_ms)
{
    HOLD(&timeline->lock);
    return time_ago(timeline, duration_ms);
}

bool timeline_has_aged(struct timeline *timeline, uint64_t serial, uint64_t duration_ms)
{
    HOLD(&timeline->lock);
    int64_t horizon = time_ago(timeline, duration_ms);
    return time_of(timeline, serial) <= horizon;
}
