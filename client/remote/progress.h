/* One line on a terminal while a toolchain travels, which is erased afterwards. */
#pragma once

#include "client/remote/input_root.h"

struct progress {
    struct call *call; /* NULL if nothing is shown. */
    uint64_t done, total;
    int width;
};

/* Shows nothing for a small upload, or while another thread has the line. */
void progress_start(struct progress *progress, struct call *call, const struct uploads *uploads);
void progress_next(struct progress *progress, const struct upload *upload); /* Before it is sent. */
void progress_release(struct progress *progress);
