/* What the threads that run one plan's passes and steps share. None of them changes it. */
#pragma once

#include "client/plan/planner.h"
#include "client/plan/sources.h"

#include <entry.pb-c.h>
#include <stdatomic.h>

struct executor {
    const struct plan *plan;
    struct observer *observer;
    struct daemon *daemon;
    struct slots *slots;
    struct scanner *scanner;
    const Entry__Peaks *peaks;
    const struct tool *launcher; /* This program, if steps may go to a worker. */
    struct planner *planner;     /* Only for run/host_wrapper.h. */
    const atomic_bool *unwanted; /* Each thread has its own. Once set, its tools are killed. */
    bool verifies;
    bool random_layout; /* In a replay that is to show how a step can vary. */
};
