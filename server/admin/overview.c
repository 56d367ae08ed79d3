/* The method Overview: the fleet's usage over time. */
#include "server/admin/methods.h"

#include "common/clock.h"
#include "proto/entry/selection.h"
#include "server/admin/fleet.h"
#include "server/core/usage.h"

#define MINUTE_MS INT64_C(60000)
#define DAY_MS (MINUTE_MS * 60 * 24)

enum {
    BUCKETS = 60,
    MAX_DAYS = 3660
};

struct chart {
    struct arena *arena;
    int64_t start_ms, bucket_ms;
    Cubby__Usage buckets[BUCKETS], total;
    struct fleet *fleet;
};

static bool add_usage(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct chart *chart = context;
    int64_t index = (event->time_ms - chart->start_ms) / chart->bucket_ms;
    Cubby__Usage counts = *event->usage;
    counts.n_toolchains = 0;
    usage_merge(chart->arena, &chart->buckets[index < BUCKETS ? index : BUCKETS - 1], &counts);
    usage_merge(chart->arena, &chart->total, &counts);
    fleet_add(chart->fleet, event);
    return true;
}

static void add_chart(struct admin_call *call, int64_t range_ms)
{
    Cubby__OverviewResponse *reply = call->reply;
    struct trust *trust = call->trust;
    AUTO(fleet) fleet = {.call = call};
    struct chart chart = {.arena = call->arena, .fleet = &fleet};
    chart.bucket_ms = (range_ms / BUCKETS + MINUTE_MS - 1) / MINUTE_MS * MINUTE_MS;
    chart.start_ms = (clock_wall_ms() / chart.bucket_ms + 1 - BUCKETS) * chart.bucket_ms;
    usage_log_flush(&trust->usage, trust->ledger);
    ledger_walk(trust->ledger,
                &(struct ledger_query){USAGES, .since_ms = chart.start_ms, .oldest_first = true},
                add_usage, &chart);

    for (int64_t i = 0; i < BUCKETS; i++) {
        Cubby__OverviewResponse__Bucket *bucket =
            message_new(call->arena, &cubby__overview_response__bucket__descriptor);
        bucket->time_ms = chart.start_ms + i * chart.bucket_ms;
        bucket->counts = chart.buckets[i].counts;
        bucket->n_counts = chart.buckets[i].n_counts;
        MESSAGE_ADD(call->arena, reply, buckets, bucket);
    }
    reply->bucket_ms = (uint64_t)chart.bucket_ms;
    reply->totals = chart.total.counts;
    reply->n_totals = chart.total.n_counts;
    fleet_describe(&fleet, call->message, reply);
}

bool admin_overview(struct admin_call *call, struct error *err)
{
    const Cubby__OverviewRequest *request = call->message;
    Cubby__OverviewResponse *reply = call->reply;
    struct trust *trust = call->trust;
    if (request->range_ms &&
        (request->range_ms < MINUTE_MS || request->range_ms > MAX_DAYS * DAY_MS))
        return FAIL(err, ERR_INVALID, "the range must be between a minute and ten years");
    if (!selection_check_digits(request->part, err))
        return false;
    add_chart(call, request->range_ms ? (int64_t)request->range_ms : DAY_MS);

    struct scheduler_load load = executor_load(call->executor);
    struct store_usage usage = store_usage(call->trust->ns->store);
    reply->open_reports = reports_count_open(&trust->reports);
    reply->quarantined = quarantine_count(&trust->quarantine);
    reply->audits_waiting = audit_queue_length(&trust->set->audits);
    reply->slots = load.slots;
    reply->running = load.running;
    reply->queued = load.queued;
    reply->runs_actions_on = (char *)executor_backend_name(call->executor);
    reply->size = usage.size;
    reply->max_size = usage.max_size;
    EACH (other, trust->set)
        if (identity_may_enter(call->caller, other->ns->name))
            MESSAGE_ADD(call->arena, reply, namespaces, (char *)other->ns->name);
    return true;
}
