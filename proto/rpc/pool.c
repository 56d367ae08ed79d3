#include "proto/rpc/seats.h"

#include "common/clock.h"
#include "common/process.h"

enum {
    SPARE_THREAD_MS = 10 * 1000,
    LOOKOUT_MS = 5,
    SEATS_PER_CORE = 2, /* Some wait for the disk. */
    MOST_LISTENING = 4, /* gRPC lets six threads pluck from one queue. */
};

/* The next three need the lock. */

static bool has_room(const struct seats *seats)
{
    return seats->listening < seats->most_listening &&
           seats->listening + seats->busy < seats->count;
}

/* Sees to it that a thread will listen. If none can be started, the lookout tries again. */
static void summon(struct seats *seats)
{
    if (seats->listening || seats->stopping)
        return;
    if (has_room(seats) && !seats->summoned) {
        seats->summoned =
            seats->spare || thread_group_start(&seats->crew, seats->serve, seats->context, NULL);
        pthread_cond_signal(&seats->offered);
    }
    if (seats->lookout_asleep)
        pthread_cond_signal(&seats->all_busy);
    seats->lookout_asleep = false;
}

static void vacate(struct seats *seats, struct seat seat)
{
    seats->busy -= seat.seats && seat.round == seats->round;
}

bool seats_take(struct seats *seats, struct seat old)
{
    HOLD(&seats->lock);
    vacate(seats, old);
    int64_t deadline = clock_steady_ms() + SPARE_THREAD_MS;
    seats->spare++;
    for (bool patient = true; patient && !has_room(seats) && !seats->stopping;) {
        seats->summoned = false;
        patient = sync_wait_until(&seats->offered, &seats->lock, deadline);
    }
    seats->spare--;
    seats->summoned = false;
    if (!has_room(seats) || seats->stopping)
        return false;
    seats->listening++;
    return true;
}

struct seat seats_get_busy(struct seats *seats)
{
    HOLD(&seats->lock);
    seats->listening--;
    seats->busy++;
    seats->calls++;
    summon(seats);
    return (struct seat){seats, seats->round};
}

void seat_leave(struct seat *seat)
{
    struct seats *seats = seat->seats;
    if (!seats)
        return;
    HOLD(&seats->lock);
    vacate(seats, *seat);
    summon(seats);
    *seat = (struct seat){0};
}

static void look_out(void *context)
{
    struct seats *seats = context;
    HOLD(&seats->lock);
    while (!seats->stopping) {
        uint64_t calls = seats->calls;
        int64_t deadline = clock_steady_ms() + LOOKOUT_MS;
        while (!seats->stopping && sync_wait_until(&seats->all_busy, &seats->lock, deadline)) {
        }
        if (seats->calls != calls || seats->stopping)
            continue;
        if (seats->listening) {
            seats->lookout_asleep = true;
            pthread_cond_wait(&seats->all_busy, &seats->lock);
        } else {
            seats->round++;
            seats->busy = 0;
            summon(seats);
        }
    }
}

bool seats_start(struct seats *seats, void (*serve)(void *), void *context, struct error *err)
{
    size_t cores = process_cores();
    seats->count = cores * SEATS_PER_CORE;
    seats->most_listening = cores < MOST_LISTENING ? cores : MOST_LISTENING;
    seats->serve = serve;
    seats->context = context;
    return thread_group_start(&seats->crew, serve, context, err) &&
           thread_group_start(&seats->crew, look_out, seats, err);
}

void seats_stop(struct seats *seats)
{
    pthread_mutex_lock(&seats->lock);
    seats->stopping = true;
    pthread_cond_broadcast(&seats->offered);
    pthread_cond_signal(&seats->all_busy);
    pthread_mutex_unlock(&seats->lock);
    thread_group_join(&seats->crew);
}
