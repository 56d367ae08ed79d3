#include "client/explain/call_log.h"

#include "client/base/spool.h"
#include "client/explain/build_call.h"
#include "client/explain/latest_call.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdio.h>

static const char *outcome_of_step(const struct compilation *done, size_t index)
{
    return step_outcome_name(done->outcome == CALL_HIT ? STEP_HIT
                                                       : done->results.items[index]->outcome);
}

static json_t *steps_of(struct arena *arena, const struct compilation *done)
{
    json_t *steps = json_array();
    const Entry__Result *result = done->output.result.message;
    for (size_t i = 0; result && i < result->n_steps; i++)
        json_array_append_new(steps, json_pack("{s:o, s:o, s:s}", "tool",
                                               text_json(field_text(arena, result->steps[i]->tool)),
                                               "arch",
                                               text_json(field_text(arena, result->steps[i]->arch)),
                                               "outcome", outcome_of_step(done, i)));
    return steps;
}

/* The positions of the steps that hit by their intermediate form. */
static void add_cut_off(const struct compilation *done, json_t *line)
{
    json_t *positions = json_array();
    for (size_t i = 0; i < done->results.count; i++)
        if (done->results.items[i]->cut_off)
            json_array_append_new(positions, json_integer((json_int_t)i));
    if (json_array_size(positions))
        json_object_set(line, "cut_off", positions);
    json_decref(positions);
}

static json_t *peaks_of_steps(const struct compilation *done)
{
    json_t *peaks = json_array();
    EACH (result, &done->results)
        json_array_append_new(peaks, json_integer((json_int_t)(*result)->peak_bytes));
    return peaks;
}

static uint64_t time_saved(const struct compilation *done, uint64_t spent)
{
    if (done->outcome == CALL_HIT) {
        uint64_t cost = done->output.result.entry->cost_ms;
        return cost > spent ? cost - spent : 0;
    }
    uint64_t saved = 0;
    EACH (result, &done->results)
        saved += (*result)->outcome == STEP_HIT ? (*result)->cost_ms - (*result)->probe_ms : 0;
    return saved;
}

static void count(struct arena *arena, Local__Finish *finish, const char *group, const char *name,
                  uint64_t value)
{
    Local__Counter *counter = message_new(arena, &local__counter__descriptor);
    counter->name = arena_printf(arena, "%s.%s", group, name);
    counter->value = value;
    MESSAGE_ADD(arena, finish, add, counter);
}

static void tell_daemon(struct daemon *daemon, const struct compilation *done,
                        const struct call_end *end, const struct call_facts *facts, json_t *line)
{
    struct arena *arena = daemon->call->arena;
    enum cause cause = end->why.cause;
    Local__Finish finish = LOCAL__FINISH__INIT;
    count(arena, &finish, "calls", call_outcome_name(done->outcome), 1);
    count(arena, &finish, "time", "saved_ms", facts->saved_ms);
    if (cause)
        count(arena, &finish, "cause", cause_name(cause), 1);
    for (size_t i = 0; i < json_array_size(json_object_get(line, "steps")); i++)
        count(arena, &finish, "steps", outcome_of_step(done, i), 1);

    const Entry__DirectHit *direct = done->output.direct;
    finish.n_toolchain = direct ? direct->n_toolchain : 0;
    finish.toolchain = direct ? direct->toolchain
                              : fingerprint_describe(arena, &end->toolchain, &finish.n_toolchain);
    latest_call_add(arena, &finish, line, facts->only_links ? NULL : facts->source, facts->output);
    build_call_add(daemon, &finish, done, end, facts);
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FINISH;
    request.finish = &finish;
    if (!daemon_ask(daemon, &request, -1, NULL, NULL) && daemon->lost.code)
        spool_add_counters(daemon->call, finish.add, finish.n_add);
}

/* The likeliest root of the others comes last, and so is the one whose text is shown. */
static void count_faults(const struct daemon *daemon, const struct compilation *done,
                         const struct explanation *why)
{
    const char *met[FAULT_COUNT] = {
        [FAULT_NO_DAEMON] = daemon->lost.code ? daemon->lost.message : NULL,
        [FAULT_TEMPORARY] = why->cause == CAUSE_NO_ROOM ? why->reasons.items[0] : NULL,
        [FAULT_STORE] = daemon->store_trouble,
        [FAULT_SERVER] = daemon->remote_trouble,
        [FAULT_WORKER] = step_results_remote_failure(&done->results),
    };
    for (enum fault fault = FAULT_COUNT; fault--;)
        if (met[fault])
            spool_add_fault(daemon->call, fault, met[fault]);
}

static void write_log(const char *path, json_t *line)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || !log_object(fd, json_incref(line)))
        fprintf(stderr, "cubby: cannot write the log %s: %m\n", path);
}

static struct call_facts facts_of(const struct call *call, const struct compilation *done,
                                  const struct call_end *end)
{
    struct call_facts facts = {
        .outcome = call_outcome_name(done->outcome),
        .compiler = call->wrapper ? call->wrapper : call->command.argv.items[0],
        .source = latest_call_source(call, done),
        .output = latest_call_output(call, done),
        .duration_us = (uint64_t)(clock_steady_ns() - end->started_ns) / 1000,
        .ended_us = clock_wall_ns() / 1000};
    facts.only_links = latest_call_only_links(facts.source, end->why.cause);
    facts.saved_ms = time_saved(done, facts.duration_us / 1000);
    return facts;
}

void call_log_add(struct daemon *daemon, const struct compilation *done, const struct call_end *end)
{
    const struct call *call = daemon->call;
    struct arena *arena = call->arena;
    const struct explanation *why = &end->why;
    const Entry__Result *result = done->output.result.message;
    struct call_facts facts = facts_of(call, done, end);
    int64_t ended_ms = facts.ended_us / 1000;

    json_t *reasons = json_array();
    EACH (reason, &why->reasons)
        json_array_append_new(reasons, text_json(*reason));
    json_t *line = json_pack(
        "{s:s, s:s, s:o, s:o, s:s, s:o, s:s, s:o, s:o, s:o, s:I, s:I, s:f}", "outcome",
        facts.outcome, "key", result ? digest_hex(&done->output.key).text : "", "reason",
        text_json(strings_join(arena, &why->reasons, "; ")), "steps", steps_of(arena, done),
        "cause", cause_name(why->cause), "reasons", reasons, "found_by",
        done->found_by ? done->found_by : "", "compiler", text_json(facts.compiler), "source",
        text_json(facts.source), "output", text_json(facts.output), "duration_ms",
        (json_int_t)((facts.duration_us + 500) / 1000), "saved_ms", (json_int_t)facts.saved_ms,
        "time", (double)ended_ms / 1000);
    if (result)
        json_object_set_new(line, "local_key",
                            json_string(digest_hex(&done->output.local_key).text));
    if (done->outcome == CALL_MISS || done->outcome == CALL_PARTIAL)
        json_object_set_new(line, "peak_bytes", peaks_of_steps(done));
    add_cut_off(done, line);
    if (call->settings.log)
        write_log(call->settings.log, line);

    if (why->cause != CAUSE_DISABLED)
        tell_daemon(daemon, done, end, &facts, line);
    count_faults(daemon, done, why);
    json_decref(line);
}
