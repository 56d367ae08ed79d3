/* The server's counters. Any thread may add to them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A row is a counter, its name in /metrics, and its help there. */
#define METRICS(ROW)                                                                               \
    ROW(METRIC_RESULT_HITS, "result_hits_total", "Look-ups that found a result.")                  \
    ROW(METRIC_RESULT_MISSES, "result_misses_total", "Look-ups that found none.")                  \
    ROW(METRIC_RESULT_CONFLICTS, "result_conflicts_total", "Second results that differed.")        \
    ROW(METRIC_REPORTS, "reports_total", "Reports of possible poisoning that were opened.")        \
    ROW(METRIC_AUDITS_CONFIRMED, "audits_confirmed_total", "Results that a rebuild gave again.")   \
    ROW(METRIC_AUDITS_FAILED, "audits_failed_total", "Results that a rebuild contradicted.")       \
    ROW(METRIC_AUDITS_INCONCLUSIVE, "audits_inconclusive_total",                                   \
        "Results that an audit could not judge.")                                                  \
    ROW(METRIC_FETCHES_UNRECORDED, "fetches_unrecorded_total",                                     \
        "Fetches that the ledger failed to take.")                                                 \
    ROW(METRIC_BYTES_RECEIVED, "received_bytes_total", "Blob bytes received, as they travelled.")  \
    ROW(METRIC_BYTES_SENT, "sent_bytes_total", "Blob bytes sent, as they travelled.")              \
    ROW(METRIC_UPLOADS_REJECTED, "uploads_rejected_total", "Uploads that failed their digest.")    \
    ROW(METRIC_UPSTREAM_FAILURES, "upstream_failures_total",                                       \
        "Calls that found the upstream or the executors away.")                                    \
    ROW(METRIC_UPSTREAM_UPLOADS_FAILED, "upstream_uploads_failed_total",                           \
        "Results whose upload to the bucket was given up.")                                        \
    ROW(METRIC_ACTIONS_RUN, "actions_run_total", "Actions that ran to their end.")                 \
    ROW(METRIC_ACTIONS_FAILED, "actions_failed_total", "Actions that did not, or hit a limit.")    \
    ROW(METRIC_ACTIONS_CANCELLED, "actions_cancelled_total", "Actions that nobody waited for.")    \
    ROW(METRIC_ACTIONS_MERGED, "actions_merged_total",                                             \
        "Requests that joined an action in flight.")                                               \
    ROW(METRIC_ACTIONS_REFUSED, "actions_refused_total", "Requests to a full or stopping server.") \
    ROW(METRIC_ACTION_MS, "action_seconds_total", "Time that actions held a slot.")                \
    ROW(METRIC_QUEUE_MS, "queue_seconds_total", "Time that actions waited for a slot.")

#define METRIC_MEMBER(member, name, help) member,
enum metric {
    METRICS(METRIC_MEMBER) METRIC_COUNT
};

struct metrics {
    _Atomic uint64_t values[METRIC_COUNT];
};

static inline void metrics_add(struct metrics *metrics, enum metric metric, uint64_t amount)
{
    atomic_fetch_add_explicit(&metrics->values[metric], amount, memory_order_relaxed);
}
