/* Preloaded, puts the steady clock an hour ahead once the file that LATER names exists. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    const char *sign = getenv("LATER");
    if (result == 0 && clock_id != CLOCK_REALTIME && sign && access(sign, F_OK) == 0)
        tp->tv_sec += 3600;
    return result;
}
