/* What is known of a call once all its work is done, beside its compilation. */
#pragma once

#include "client/explain/explanation.h"

struct call_end {
    int64_t started_ns; /* Steady time. */
    struct explanation why;
    struct fingerprint toolchain; /* Empty unless the call was planned. */
    uint64_t peak_bytes;          /* Of the original command, if that has run. */
};

/* What follows from both, and is said alike in the log and in the call's build. */
struct call_facts {
    const char *outcome, *compiler;
    const char *source, *output; /* Absolute, or NULL. */
    bool only_links;             /* The source is an object or the like. */
    int64_t ended_us;            /* Since 1970. */
    uint64_t duration_us, saved_ms;
};
