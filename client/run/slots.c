#include "client/run/slots.h"

#include "common/clock.h"
#include "common/path.h"
#include "common/sync.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <xxhash.h>

#define UNKNOWN_PEAK (UINT64_C(1) << 30) /* Of a tool that has never run here. */

enum {
    SHORT_PAUSE_MS = 4,
    LONGEST_PAUSE_MS = 400,
    SWEEP_EVERY_MS = 1000
};

struct slots {
    const struct call *call;
    const char *path;
    struct resources limits;
    struct jobserver jobserver;
    struct run_queue *queue;
    pthread_mutex_t turn; /* Of this call's waiting threads, only the first is in the queue. */
    atomic_uint held;
    _Atomic int64_t next_sweep_ms;
    int released; /* An eventfd, which spares that thread the rest of its pause. */
};

struct resources slots_limits(const struct settings *settings)
{
    struct resources limits = resources_available();
    /* The rest is for the build tool, linkers, and the moment before an overflow is noticed. */
    limits.memory = settings->memory ? settings->memory : limits.memory / 5 * 4;
    if (settings->jobs)
        limits.cores = settings->jobs < RUN_QUEUE_ROWS ? (unsigned)settings->jobs : RUN_QUEUE_ROWS;
    return limits;
}

struct slots *slots_open(const struct call *call)
{
    struct slots *slots = NEW(call->arena, struct slots);
    slots->call = call;
    slots->path = path_join(call->arena, call->settings.dir, "run-queue");
    slots->limits = slots_limits(&call->settings);
    slots->queue = run_queue_map(slots->path);
    slots->released = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    jobserver_open(&slots->jobserver, call);
    return slots;
}

void slots_close(struct slots *slots)
{
    jobserver_release(&slots->jobserver);
    run_queue_unmap(slots->queue);
    close_at(&slots->released);
}

bool slots_are_idle(struct slots *slots)
{
    unsigned all =
        run_queue_ahead(slots->queue, &(struct row){.ticket = UINT64_MAX}, clock_wall_ms()).tools;
    return all < slots->held + (slots->limits.cores + 3) / 4;
}

static _Atomic uint64_t *tool_peak(const struct slot *slot)
{
    return &slot->slots->queue
                ->tool_peaks[XXH3_64bits(slot->tool, strlen(slot->tool)) % RUN_QUEUE_TOOLS];
}

void slot_note_peak(const struct slot *slot, uint64_t peak)
{
    uint64_t before = *tool_peak(slot);
    *tool_peak(slot) = before ? before / 4 * 3 + peak / 4 : peak;
}

/* Never more than the limit, which already keeps every other tool from running beside it. */
static uint64_t expected_memory(const struct slot *slot)
{
    uint64_t limit = slot->slots->limits.memory, peak = slot->peak ? slot->peak : *tool_peak(slot);
    peak = peak ? peak : UNKNOWN_PEAK;
    if (slot->alone || peak >= limit || peak / 8 >= limit - peak)
        return limit;
    return peak + peak / 8; /* The source may have grown since. */
}

static bool is_unwanted(const struct slot *slot)
{
    return slot->unwanted && *slot->unwanted;
}

static bool on_tick(struct monitor *monitor, struct tree_usage usage)
{
    struct slot *slot = (struct slot *)monitor;
    struct slots *slots = slot->slots;
    int64_t now = clock_wall_ms();
    if (is_unwanted(slot))
        return false;
    slot->row->used = usage.memory;
    if (usage.stopped)
        return true;
    slot->row->heartbeat = now;
    slot->gave_way = slot->may_give_way &&
                     run_queue_overflows(slots->queue, slot->row, slots->limits.memory, now);
    /* How far it would have grown is not known. */
    if (slot->gave_way && usage.memory > slot->row->expected / 2) {
        slot->peak = 2 * usage.memory;
        slot_note_peak(slot, slot->peak);
    }
    return !slot->gave_way;
}

static bool join_queue(struct slots *slots, struct slot *slot)
{
    if (!slot->slots) {
        slot->slots = slots;
        slot->monitor.tick = on_tick;
        slot->gave_way = false;
        slot->lock = open(slots->path, O_RDWR | O_CLOEXEC);
    }
    if (slot->row || (!slot->token.kind && !jobserver_take(&slots->jobserver, &slot->token)))
        return slot->row;
    if (!slot->ticket)
        slot->ticket = ++slots->queue->tickets;
    if ((slot->row = run_queue_claim(slots->queue, slot->lock))) {
        slot->row->used = 0;
        slot->row->ticket = slot->ticket;
    }
    return slot->row;
}

static bool fits(const struct slot *slot, int64_t now, unsigned *ahead)
{
    struct resources limits = slot->slots->limits;
    struct run_queue_load load = run_queue_ahead(slot->slots->queue, slot->row, now);
    *ahead = load.tools;
    return !load.tools ||
           (load.tools < limits.cores && load.memory <= limits.memory - slot->row->expected);
}

/* Two that start at once each say so first and look again, so at least one sees the other. */
static bool take(struct slots *slots, struct slot *slot, unsigned *ahead)
{
    if (!join_queue(slots, slot))
        return false;
    int64_t now = clock_wall_ms();
    slot->row->heartbeat = now;
    slot->row->expected = expected_memory(slot);
    if (!fits(slot, now, ahead))
        return false;
    slot->row->state = ROW_RUNNING;
    if (fits(slot, now, ahead)) {
        slots->held++;
        return true;
    }
    slot->row->state = ROW_WAITING;
    return false;
}

static void sweep(struct slots *slots)
{
    int64_t now = clock_steady_ms();
    if (now < slots->next_sweep_ms)
        return;
    slots->next_sweep_ms = now + SWEEP_EVERY_MS;
    AUTO_CLOSE int fd = open(slots->path, O_RDWR | O_CLOEXEC);
    run_queue_sweep(slots->queue, fd, clock_wall_ms());
}

bool slot_try(struct slots *slots, struct slot *slot)
{
    unsigned ahead = 0;
    if (take(slots, slot, &ahead))
        return true;
    slot_release(slot);
    sweep(slots);
    return false;
}

/* False if the call is cancelled. */
static bool pause_for(const struct slots *slots, unsigned duration_ms)
{
    struct pollfd fds[CANCEL_FDS + 1] = {[CANCEL_FDS] = {slots->released, POLLIN, 0}};
    eventfd_t count;
    cancel_fill(&slots->call->cancel, fds);
    if (poll(fds, COUNT(fds), (int)duration_ms) > 0 && fds[CANCEL_FDS].revents)
        eventfd_read(slots->released, &count);
    return !fds[0].revents && !fds[1].revents;
}

bool slot_wait(struct slots *slots, struct slot *slot, struct error *err)
{
    HOLD(&slots->turn);
    for (unsigned pause = 0, ahead = 0; pause_for(slots, pause) && !is_unwanted(slot);) {
        if (take(slots, slot, &ahead))
            return true;
        sweep(slots);
        /* One far back in the queue need not look as often. */
        pause = SHORT_PAUSE_MS * (1 + ahead / slots->limits.cores);
        /* While this call holds every slot, only its own release, which wakes it, can help. */
        if (pause > LONGEST_PAUSE_MS || slots->held >= slots->limits.cores)
            pause = LONGEST_PAUSE_MS;
    }
    slot_release(slot);
    return FAIL(err, ERR_CANCELLED, "interrupted");
}

void slot_release(struct slot *slot)
{
    struct slots *slots = slot->slots;
    if (!slots)
        return;
    if (slot->row && atomic_exchange(&slot->row->state, ROW_FREE) == ROW_RUNNING)
        slots->held--;
    /* Unlocked by hand, because a child that is about to execute may share the descriptor. */
    fcntl(slot->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
    close_at(&slot->lock);
    jobserver_give_back(&slots->jobserver, &slot->token);
    eventfd_write(slots->released, 1);
    slot->slots = NULL;
    slot->row = NULL;
}
