#include "server/audit/auditor.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "server/audit/audit.h"

enum {
    BUSY_PAUSE_MS = 100,
    SLOTS_PER_SAMPLER = 4,
    MAX_SAMPLERS = 8
};

static bool has_idle_worker(struct auditor *auditor)
{
    struct scheduler_load load = executor_load(auditor->executor);
    return !load.queued && load.running < load.slots;
}

static void work(struct auditor *auditor, bool urgent)
{
    struct audit_queue *queue = &auditor->set->audits;
    while (!auditor->stopping) {
        struct audit_request request;
        if (!urgent && !has_idle_worker(auditor)) {
            clock_sleep_ms(BUSY_PAUSE_MS);
        } else if (audit_queue_take(queue, urgent, &request)) {
            audit_carry_out(auditor, &request);
            audit_queue_done(queue, &request);
        }
    }
}

static void work_on_requests(void *auditor)
{
    work(auditor, true);
}

static void work_on_samples(void *auditor)
{
    work(auditor, false);
}

static void resume(struct trust *trust)
{
    struct reports *reports = &trust->reports;
    for (uint64_t number = 1; number <= reports_count(reports); number++) {
        AUTO(arena) arena = {0};
        const Cubby__Report *report = reports_get(reports, number, &arena);
        if (report && report_is_open(report) && report->audit_pending && report->n_sides)
            audit_queue_ask(trust, report->sides[0]->serial, number);
    }
}

bool auditor_start(struct auditor *auditor, struct trust_set *set, struct executor *executor,
                   struct error *err)
{
    struct arena *arena = &auditor->arena;
    auditor->set = set;
    auditor->executor = executor;

    if (!(set->audits.served = executor_check(executor, NULL)))
        return true;

    const char *self = process_self(arena);
    const char *beside = self ? path_join(arena, path_dir(arena, self), "cubby") : "";
    auditor->program = file_is_program(beside) ? beside : NULL;
    EACH (trust, set)
        resume(trust);
    size_t samplers =
        set->settings->audit_share > 0 ? 1 + executor_load(executor).slots / SLOTS_PER_SAMPLER : 0;
    for (size_t i = 0; i < samplers && i < MAX_SAMPLERS; i++)
        if (!thread_group_start(&auditor->threads, work_on_samples, auditor, err))
            return false;
    return thread_group_start(&auditor->threads, work_on_requests, auditor, err);
}

void auditor_release(struct auditor *auditor)
{
    auditor->stopping = true;
    if (auditor->set)
        audit_queue_wake(&auditor->set->audits);
    thread_group_join(&auditor->threads);
    arena_release(&auditor->arena);
}
