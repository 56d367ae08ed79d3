/* Watches a signed entry arrive. Its statement comes before its files, and says how long the work
 * took and how large they are, so that a wait can give up on a download that is not worth it. */
#pragma once

#include "proto/signed/key.h"
#include "proto/wire/wait.h"

/* The caller sets the first two fields. */
struct arrival {
    const struct wait_limit *wait;
    const struct keyring *keyring;
    int64_t started_ms;
    bool announced;
};

/* For getting the entry: the arrival's wait, which then hears of wait_expect() in good time. */
struct wait_limit arrival_wait(struct arrival *arrival);
