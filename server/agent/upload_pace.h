/* Keeps uploads from filling the link's buffers, where a look-up would wait behind them.
 *
 * While a build is looking things up, an upload sends a window of bytes, and then makes a look-up
 * of its own. That one comes back only when the bytes before it have left the buffers, and the time
 * that they took says whether the window should grow or shrink. If the build's look-ups are dense,
 * the upload then leaves the link to them for a while. So uploads always move, and no protocol
 * needs to help. */
#pragma once

#include "server/remote/transfer.h"

#include <stdatomic.h>

/* What is known about the link to one remote. A zeroed one is ready for use. */
struct upload_pace {
    _Atomic int64_t look_up_ms; /* When the build's last one began or ended, or 0. */
    _Atomic size_t window;
    _Atomic int64_t round_trip_ms; /* With empty buffers; 0 until it is measured. */
};

void upload_pace_note_look_up(struct upload_pace *pace);

/* One thread's uploads. */
struct paced_upload {
    struct upload_pace *pace;
    struct transfer look_up; /* For its own look-ups. */
    size_t unanswered;       /* Bytes sent since the remote last answered, */
    int64_t since_ms;        /* and when the first of them was. */
};

/* Does what wait_pace() promises. */
size_t upload_pace_admit(struct paced_upload *upload, size_t size);
