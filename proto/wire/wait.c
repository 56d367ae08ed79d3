#include "proto/wire/wait.h"

bool wait_is_cancelled(const struct wait_limit *wait)
{
    return wait->cancelled && wait->cancelled(wait->context);
}

size_t wait_pace(const struct wait_limit *wait, size_t size)
{
    return wait->pace ? wait->pace(wait->context, size) : SIZE_MAX;
}

void wait_expect(const struct wait_limit *wait, uint64_t work_ms, uint64_t size)
{
    if (wait->expect)
        wait->expect(wait->context, work_ms, size);
}

void wait_peek(const struct wait_limit *wait, struct bytes start)
{
    if (wait->peek && start.size)
        wait->peek(wait->context, start);
}
