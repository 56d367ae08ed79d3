/* Clocks, in nanoseconds or milliseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

int64_t clock_ns_of(struct timespec time);
int64_t clock_wall_ns(void);   /* Since 1970. */
int64_t clock_wall_ms(void);   /* Likewise. */
int64_t clock_steady_ms(void); /* Never steps; for durations and deadlines. */
int64_t clock_steady_ns(void); /* Likewise. */
void clock_sleep_ms(int64_t duration);
