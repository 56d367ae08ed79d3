/* Watches a signed entry arrive. Its statement comes before its files, and says how long the work
 * took and how large they are, so that a wait can give up on a download that is not worth it. */
#pragma once

#include "proto/signed/entry.h"
#include "proto/wire/wait.h"

/* The caller sets the fields up to `context`. */
struct arrival {
    const struct wait_limit *wait;
    const struct keyring *keyring;
    /* May be NULL. Says whether the statement is all that is needed, which cancels the download. */
    bool (*suffices)(void *context, const struct signed_entry *entry);
    void *context;
    int64_t started_ms;
    bool announced, sufficed;
};

/* For getting the entry: the arrival's wait, which then hears of wait_expect() in good time. */
struct wait_limit arrival_wait(struct arrival *arrival);
