/* How long a caller waits for another machine. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wait_limit {
    int64_t timeout_ms;        /* Of silence. Large messages get time to travel on top. */
    bool (*cancelled)(void *); /* Polled if not NULL. True ends the call with ERR_CANCELLED. */
    void *context;
};
