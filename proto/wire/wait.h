/* How long a caller waits for another machine, and how it shares the link. All but the timeout may
 * be left zeroed. */
#pragma once

#include "common/buf.h"

/* A protocol that has several calls on one connection keeps a connection for each of these. So a
 * look-up never waits in a buffer behind a large file. */
enum wait_purpose {
    WAIT_LOOK_UP,
    WAIT_DOWNLOAD,
    WAIT_UPLOAD,
    WAIT_PURPOSES
};

struct wait_limit {
    int64_t timeout_ms;        /* Of silence. Large messages get time to travel on top. */
    bool (*cancelled)(void *); /* Polled. True ends the call with ERR_CANCELLED. */
    void *context;
    enum wait_purpose purpose;
    size_t (*pace)(void *, size_t size);                     /* See wait_pace(). */
    void (*expect)(void *, uint64_t work_ms, uint64_t size); /* See wait_expect(). */
    void (*peek)(void *, struct bytes start);                /* See wait_peek(). */
};

bool wait_is_cancelled(const struct wait_limit *wait);
/* Returns when `size` more bytes of a request may be sent, with the size of the largest piece to
 * send next. A size of 0 says that a new request begins. It may make a look-up at the same remote,
 * so call it with no lock held. */
size_t wait_pace(const struct wait_limit *wait, size_t size);
/* Says that a result is on its way: how long it took to make, and how many bytes are to come. The
 * wait may be cancelled in consequence. */
void wait_expect(const struct wait_limit *wait, uint64_t work_ms, uint64_t size);
/* Shows the start of a reply whose rest is still to come, for what it may say about that. */
void wait_peek(const struct wait_limit *wait, struct bytes start);
