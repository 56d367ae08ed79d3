#include "client/explain/call_log.h"

#include "client/base/spool.h"
#include "client/drivers/arguments.h"
#include "client/remote/publish.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOME_COUNT] = {"hit", "partial", "miss", "bypass"};
    return names[outcome];
}

static const char *step_outcome_name(const struct compilation *done, size_t index)
{
    static const char *const names[] = {
        [STEP_HIT] = "hit", [STEP_REMOTE] = "remote", [STEP_LOCAL] = "local"};
    return names[done->outcome == OUTCOME_HIT ? STEP_HIT : done->results.items[index]->outcome];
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
                                               "outcome", step_outcome_name(done, i)));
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
    if (done->outcome == OUTCOME_HIT) {
        uint64_t cost = done->output.result.entry->cost_ms;
        return cost > spent ? cost - spent : 0;
    }
    uint64_t saved = 0;
    EACH (result, &done->results)
        saved += (*result)->outcome == STEP_HIT ? (*result)->cost_ms - (*result)->probe_ms : 0;
    return saved;
}

static const char *absolute(const struct call *call, const char *path)
{
    return path ? path_fold(call->arena, path_join(call->arena, call->pwd, path)) : NULL;
}

static struct digest latest_key(const char *file)
{
    struct key key;
    key_start_lasting(&key, "latest call");
    key_add_text(&key, "file", file);
    return key_finish(&key);
}

static void count(struct arena *arena, Local__Finish *finish, const char *group, const char *name,
                  uint64_t value)
{
    Local__Counter *counter = message_new(arena, &local__counter__descriptor);
    counter->name = arena_printf(arena, "%s.%s", group, name);
    counter->value = value;
    MESSAGE_ADD(arena, finish, add, counter);
}

static void tell_daemon(const struct planner *planner, const struct compilation *done,
                        enum cause cause, json_t *line, const struct strings *files, uint64_t saved)
{
    struct arena *arena = planner->arena;
    Local__Finish finish = LOCAL__FINISH__INIT;
    count(arena, &finish, "calls", outcome_name(done->outcome), 1);
    count(arena, &finish, "time", "saved_ms", saved);
    if (cause)
        count(arena, &finish, "cause", cause_name(cause), 1);
    for (size_t i = 0; i < json_array_size(json_object_get(line, "steps")); i++)
        count(arena, &finish, "steps", step_outcome_name(done, i), 1);

    EACH (part, &planner->plan.fingerprint.parts)
        if (!text_equal(part->name, PART_ARCHITECTURES))
            MESSAGE_ADD(arena, &finish, toolchain, publish_part(arena, part));
    AUTO_FREE char *text = json_dumps(line, JSON_COMPACT | JSON_REAL_PRECISION(14));
    Local__Entry *entry = daemon_entry(arena, LOCAL__KIND__KIND_LOCAL, bytes_of(text ? text : ""));
    EACH (file, files) {
        struct digest key = latest_key(*file);
        MESSAGE_ADD(arena, &finish, local_entries, daemon_put_message(arena, &key, entry));
    }
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FINISH;
    request.finish = &finish;
    if (!daemon_ask(planner->daemon, &request, -1, NULL, NULL) && planner->daemon->lost.code)
        spool_add_counters(planner->call, finish.add, finish.n_add);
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

void call_log_add(const struct planner *planner, const struct compilation *done,
                  const struct explanation *why, int64_t started_ms)
{
    struct arena *arena = planner->arena;
    const struct call *call = planner->call;
    const Entry__Result *result = done->output.result.message;
    const char *source =
        result ? done->output.source : absolute(call, arguments_source(&call->command.argv));
    const char *output = absolute(call, result && result->n_outputs
                                            ? field_text(arena, result->outputs[0]->path)
                                            : arguments_value(&call->command.argv, LIST("-o")));
    uint64_t spent = (uint64_t)(clock_steady_ms() - started_ms), saved = time_saved(done, spent);
    int64_t now_ms = clock_wall_ms();

    json_t *reasons = json_array();
    EACH (reason, &why->reasons)
        json_array_append_new(reasons, text_json(*reason));
    json_t *line = json_pack(
        "{s:s, s:s, s:o, s:o, s:s, s:o, s:s, s:o, s:o, s:o, s:I, s:I, s:f}", "outcome",
        outcome_name(done->outcome), "key", result ? digest_hex(&done->output.key).text : "",
        "reason", text_json(strings_join(arena, &why->reasons, "; ")), "steps",
        steps_of(arena, done), "cause", cause_name(why->cause), "reasons", reasons, "found_by",
        done->found_by ? done->found_by : "", "compiler",
        text_json(call->wrapper ? call->wrapper : call->command.argv.items[0]), "source",
        text_json(source), "output", text_json(output), "duration_ms", (json_int_t)spent,
        "saved_ms", (json_int_t)saved, "time", (double)now_ms / 1000);
    if (result)
        json_object_set_new(line, "local_key",
                            json_string(digest_hex(&done->output.local_key).text));
    if (done->outcome == OUTCOME_MISS || done->outcome == OUTCOME_PARTIAL)
        json_object_set_new(line, "peak_bytes", peaks_of_steps(done));
    add_cut_off(done, line);
    if (call->settings.log)
        write_log(call->settings.log, line);

    struct strings files = {0};
    strings_push(arena, &files, NULL);
    if (source) {
        strings_push(arena, &files, source);
        strings_push(arena, &files, path_base(source));
    }
    if (output)
        strings_push(arena, &files, output);
    if (why->cause != CAUSE_DISABLED)
        tell_daemon(planner, done, why->cause, line, &files, saved);
    count_faults(planner->daemon, done, why);
    json_decref(line);
}

json_t *call_log_latest(struct daemon *daemon, const char *file)
{
    struct digest key = latest_key(absolute(daemon->call, file));
    Local__Entry *entry = daemon_get(daemon, &key, false);
    if (!entry && file && !strchr(file, '/')) {
        key = latest_key(file);
        entry = daemon_get(daemon, &key, false);
    }
    return entry ? json_loadb(field_bytes(entry->body).data, entry->body.len, 0, NULL) : NULL;
}
