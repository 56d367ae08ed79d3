/* The server's counters. Any thread may add to them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A row is a counter, its name in /metrics, and its help there. */
#define METRICS(ROW)                                                                               \
    ROW(RESULT_HITS, "result_hits_total", "Look-ups that found a result.")                         \
    ROW(RESULT_MISSES, "result_misses_total", "Look-ups that found none.")                         \
    ROW(RESULT_CONFLICTS, "result_conflicts_total", "Second results that differed.")               \
    ROW(REPORTS, "reports_total", "Reports of possible poisoning that were opened.")               \
    ROW(AUDITS_CONFIRMED, "audits_confirmed_total", "Results that a rebuild gave again.")          \
    ROW(AUDITS_FAILED, "audits_failed_total", "Results that a rebuild contradicted.")              \
    ROW(AUDITS_INCONCLUSIVE, "audits_inconclusive_total",                                          \
        "Results that an audit could not judge.")                                                  \
    ROW(FETCHES_UNRECORDED, "fetches_unrecorded_total", "Fetches that the ledger failed to take.") \
    ROW(BYTES_RECEIVED, "received_bytes_total", "Blob bytes received, as they travelled.")         \
    ROW(BYTES_SENT, "sent_bytes_total", "Blob bytes sent, as they travelled.")                     \
    ROW(UPLOADS_REJECTED, "uploads_rejected_total", "Uploads that failed their digest.")           \
    ROW(UPSTREAM_FAILURES, "upstream_failures_total",                                              \
        "Calls that found the upstream or the executors away.")                                    \
    ROW(ACTIONS_RUN, "actions_run_total", "Actions that ran to their end.")                        \
    ROW(ACTIONS_FAILED, "actions_failed_total", "Actions that did not, or hit a limit.")           \
    ROW(ACTIONS_CANCELLED, "actions_cancelled_total", "Actions that nobody waited for.")           \
    ROW(ACTIONS_MERGED, "actions_merged_total", "Requests that joined an action in flight.")       \
    ROW(ACTIONS_REFUSED, "actions_refused_total", "Requests to a full or stopping server.")        \
    ROW(ACTION_MS, "action_seconds_total", "Time that actions held a slot.")                       \
    ROW(QUEUE_MS, "queue_seconds_total", "Time that actions waited for a slot.")

#define METRIC_MEMBER(member, name, help) METRIC_##member,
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
