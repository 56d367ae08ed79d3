#include "server/web/prometheus.h"

#include "common/text.h"

#include <inttypes.h>

struct family {
    const char *name, *help; /* A name that ends in "_total" is a counter, any other a gauge. */
};

#define FAMILY(member, name, help) {name, help},
static const struct family counters[] = {METRICS(FAMILY)};

static const struct {
    struct family family;
    size_t offset;
} per_namespace[] = {
    {{"store_bytes", "Size of the store."}, offsetof(struct store_usage, size)},
    {{"store_quota_bytes", "Its quota."}, offsetof(struct store_usage, max_size)},
    {{"store_entries", "Results in the store."}, offsetof(struct store_usage, entries)},
    {{"store_blobs", "Blobs in the store."}, offsetof(struct store_usage, blobs)},
    {{"store_evicted_total", "Results and blobs evicted."}, offsetof(struct store_usage, evicted)},
    {{"store_damaged_total", "Blobs found damaged on disk."},
     offsetof(struct store_usage, damaged)},
};

static void add_heading(struct buf *out, struct family family)
{
    buf_printf(out, "# HELP cubby_%s %s\n# TYPE cubby_%s %s\n", family.name, family.help,
               family.name, text_ends(family.name, "_total") ? "counter" : "gauge");
}

static void add_single(struct buf *out, struct family family, uint64_t value)
{
    add_heading(out, family);
    if (text_ends(family.name, "_seconds_total"))
        buf_printf(out, "cubby_%s %.3f\n", family.name, (double)value / 1000);
    else
        buf_printf(out, "cubby_%s %" PRIu64 "\n", family.name, value);
}

/* A namespace's name is checked at the start, and needs no escaping. */
static void add_stores(struct buf *out, const struct namespaces *namespaces)
{
    for (size_t i = 0; i < COUNT(per_namespace); i++) {
        add_heading(out, per_namespace[i].family);
        EACH (ns, namespaces) {
            struct store_usage usage = store_usage(ns->store);
            buf_printf(out, "cubby_%s{instance_name=\"%s\"} %" PRIu64 "\n",
                       per_namespace[i].family.name, ns->name,
                       *(const uint64_t *)((const char *)&usage + per_namespace[i].offset));
        }
    }
}

static void add_calls(struct buf *out, const struct service *service)
{
    add_heading(out, (struct family){"calls_total", "gRPC calls that have ended."});
    EACH (method, &service->methods)
        for (enum rpc_code code = RPC_OK; code < RPC_CODE_COUNT; code++) {
            uint64_t count = method->calls[code];
            if (count || code == RPC_OK)
                buf_printf(out, "cubby_calls_total{method=\"%s\",code=\"%s\"} %" PRIu64 "\n",
                           method->name, rpc_code_name(code), count);
        }
}

void prometheus_render(struct buf *out, struct service *service, struct rpc_server *rpc)
{
    struct rpc_server_load calls = rpc_server_load(rpc);
    struct scheduler_load actions = executor_load(service->executor);
    const struct worker *worker = service->executor->worker;
    size_t open_reports = 0, quarantined = 0;
    EACH (trust, service->trust_set) {
        open_reports += reports_count_open(&trust->reports);
        quarantined += quarantine_count(&trust->quarantine);
    }
    const struct {
        struct family family;
        uint64_t value;
    } readings[] = {
        {{"healthy", "1 unless /healthz fails."}, service_is_healthy(service, NULL)},
        {{"sandbox_broken", "1 if workers were asked for and cannot run."},
         service->executor->sandbox_problem.code != ERR_NONE},
        {{"calls_in_progress", "gRPC calls now."}, calls.calls},
        {{"calls_refused_total", "Calls beyond max_calls."}, calls.refused},
        {{"connections_refused_total", "Connections beyond max_connections."},
         calls.connections_refused},
        {{"reports_open", "Reports that no admin has resolved."}, open_reports},
        {{"results_quarantined", "Results in quarantine."}, quarantined},
        {{"audits_waiting", "Audits that are queued or running."},
         audit_queue_length(&service->trust_set->audits)},
        {{"slots", "Actions that may run at once."}, actions.slots},
        {{"actions_running", "Actions that hold a slot."}, actions.running},
        {{"actions_queued", "Actions that wait for one."}, actions.queued},
        {{"worker_memory_bytes", "Memory of running actions."}, worker ? worker_memory(worker) : 0},
        {{"gpus", "GPUs that actions may ask for."}, worker ? worker_gpus(worker)->count : 0},
    };
    for (size_t i = 0; i < COUNT(readings); i++)
        add_single(out, readings[i].family, readings[i].value);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        add_single(out, counters[i], service->metrics->values[i]);
    add_stores(out, service->namespaces);
    add_calls(out, service);
}
