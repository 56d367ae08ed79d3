/* A monitor hears of a run while it lasts, and may end it. */
#pragma once

#include "common/resources.h"

enum {
    MONITOR_EVERY_MS = 100
};

struct monitor {
    /* Is called in the thread that started the run. After false, the run is killed, and fails with
     * ERR_LIMIT. */
    bool (*tick)(struct monitor *monitor, struct tree_usage usage);
};
