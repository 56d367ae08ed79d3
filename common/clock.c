#include "common/clock.h"

#include <errno.h>

int64_t clock_ns_of(struct timespec time)
{
    /* Unsigned, so that a file dated beyond the year 2262 wraps instead of overflowing. */
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec);
}

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return clock_ns_of(time);
}

int64_t clock_wall_ns(void)
{
    return now(CLOCK_REALTIME);
}

int64_t clock_wall_ms(void)
{
    return clock_wall_ns() / NS_PER_MS;
}

int64_t clock_steady_ns(void)
{
    return now(CLOCK_MONOTONIC);
}

int64_t clock_steady_ms(void)
{
    return clock_steady_ns() / NS_PER_MS;
}

void clock_sleep_ms(int64_t duration)
{
    struct timespec left = {duration / 1000, duration % 1000 * NS_PER_MS};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
