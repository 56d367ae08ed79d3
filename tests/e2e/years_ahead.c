/* Preloaded, puts the wall clock 40 years ahead while the file that AHEAD names exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    const char *sign = getenv("AHEAD");
    if (result == 0 && clock_id == CLOCK_REALTIME && sign && access(sign, F_OK) == 0)
        tp->tv_sec += 40L * 365 * 24 * 3600;
    return result;
}
