/* The server's counters. Any thread may add to them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Each has a name and a description in server/web/prometheus.c. */
enum metric {
    METRIC_RESULT_HITS,
    METRIC_RESULT_MISSES,
    METRIC_RESULT_CONFLICTS,
    METRIC_REPORTS,
    METRIC_AUDITS_CONFIRMED,
    METRIC_AUDITS_FAILED,
    METRIC_AUDITS_INCONCLUSIVE,
    METRIC_FETCHES_UNRECORDED,
    METRIC_BYTES_RECEIVED,
    METRIC_BYTES_SENT,
    METRIC_UPLOADS_REJECTED,
    METRIC_UPSTREAM_FAILURES,
    METRIC_ACTIONS_RUN,
    METRIC_ACTIONS_FAILED,
    METRIC_ACTIONS_CANCELLED,
    METRIC_ACTIONS_MERGED,
    METRIC_ACTIONS_REFUSED,
    METRIC_ACTION_MS,
    METRIC_QUEUE_MS,
    METRIC_COUNT
};

struct metrics {
    _Atomic uint64_t values[METRIC_COUNT];
};

static inline void metrics_add(struct metrics *metrics, enum metric metric, uint64_t amount)
{
    atomic_fetch_add_explicit(&metrics->values[metric], amount, memory_order_relaxed);
}
