/* Preloaded, puts the wall clock 40 years ahead while the file that AHEAD names exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    const char *sign = getenv("AHEAD");
    if (result == 0 && clock == CLOCK_REALTIME && sign && access(sign, F_OK) == 0)
        time->tv_sec += 40L * 365 * 24 * 3600;
    return result;
}
