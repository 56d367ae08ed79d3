/* A build in Chrome's Trace Event Format, which Perfetto opens. Slices of one thread must not
 * overlap. So each lane of calls is a process, whose first thread has the calls, and whose further
 * threads have their steps. */
#include "common/text.h"
#include "proto/builds/formats.h"
#include "proto/builds/page.h"
#include "proto/builds/summary.h"
#include "proto/builds/timeline.h"

struct tracing {
    struct arena *arena;
    struct buf *out;
    size_t events;
    uint32_t *step_lanes; /* That each lane of calls has named so far. */
};

static void add_event(struct tracing *tracing, json_t *event)
{
    AUTO_FREE char *text = xcheck(json_dumps(event, JSON_COMPACT));
    json_decref(event);
    buf_printf(tracing->out, "%s\n%s", tracing->events++ ? "," : "", text);
}

/* Perfetto knows a thread by its id alone, and takes 0 for the kernel's idle task. */
static json_int_t thread_id(uint32_t lane, uint32_t thread)
{
    return (json_int_t)(lane + 1) * 1000 + thread;
}

static void add_name(struct tracing *tracing, const char *kind, uint32_t lane, uint32_t thread,
                     const char *name)
{
    add_event(tracing,
              json_pack("{s:s, s:s, s:I, s:I, s:{s:s}}", "ph", "M", "name", kind, "pid",
                        thread_id(lane, 0), "tid", thread_id(lane, thread), "args", "name", name));
}

static void add_slice(struct tracing *tracing, const char *name, const char *category,
                      const struct span *span, uint32_t lane, uint32_t thread, json_t *details)
{
    add_event(tracing,
              json_pack("{s:s, s:o, s:o, s:I, s:I, s:I, s:I, s:o}", "ph", "X", "name",
                        text_json(name), "cat", text_json(category), "ts", (json_int_t)span->start,
                        "dur", (json_int_t)(span->end - span->start), "pid", thread_id(lane, 0),
                        "tid", thread_id(lane, thread), "args", details));
}

static uint64_t at_most(uint64_t value, uint64_t most)
{
    return value < most ? value : most;
}

static void add_steps(struct tracing *tracing, const Cubby__BuildCall *call, const char *unit,
                      const struct span *whole)
{
    AUTO(arena) arena = {0};
    struct span *spans = arena_alloc(&arena, call->n_steps * sizeof *spans);
    for (size_t i = 0; i < call->n_steps; i++) {
        const Cubby__BuildStep *step = call->steps[i];
        spans[i].start = at_most(whole->start + step->offset_ms * UINT64_C(1000), whole->end);
        spans[i].end = at_most(spans[i].start + step->duration_ms * UINT64_C(1000), whole->end);
    }
    uint32_t lanes = timeline_assign_lanes(&arena, spans, call->n_steps);
    for (uint32_t *named = &tracing->step_lanes[whole->lane]; *named < lanes; ++*named)
        add_name(tracing, "thread_name", whole->lane, *named + 1, "steps");
    for (size_t i = 0; i < call->n_steps; i++) {
        const Cubby__BuildStep *step = call->steps[i];
        add_slice(tracing, page_step_name(&arena, step->tool, step->arch), step->outcome, &spans[i],
                  whole->lane, spans[i].lane + 1,
                  json_pack("{s:o, s:o, s:I, s:I}", "source", text_json(unit), "outcome",
                            text_json(step->outcome), "peak_bytes", (json_int_t)step->peak_bytes,
                            "waited_ms", (json_int_t)step->waited_ms));
    }
}

void trace_write(struct arena *arena, const struct build_file *file, struct buf *out)
{
    struct span *spans = timeline_spans(arena, file, &file->calls);
    uint32_t lanes = timeline_assign_lanes(arena, spans, file->calls.count);
    struct tracing tracing = {arena, out,
                              .step_lanes = arena_alloc(arena, lanes * sizeof(uint32_t))};
    buf_add_text(out, "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[");
    for (uint32_t lane = 0; lane < lanes; lane++) {
        add_name(&tracing, "process_name", lane, 0, "job");
        add_name(&tracing, "thread_name", lane, 0, "calls");
    }
    for (size_t i = 0; i < file->calls.count; i++) {
        const Cubby__BuildCall *call = file->calls.items[i];
        const char *name = summary_name_of(file, call);
        add_slice(&tracing, name, call->outcome, &spans[i], spans[i].lane, 0,
                  json_pack("{s:s, s:o, s:o, s:I}", "outcome", call->outcome, "output",
                            text_json(call->output), "reason",
                            text_json(call->n_causes ? call->causes[0]->text : ""), "saved_ms",
                            (json_int_t)call->saved_ms));
        if (call->n_steps)
            add_steps(&tracing, call, name, &spans[i]);
    }
    buf_add_text(out, "\n]}\n");
}
