#include "client/report/verdict.h"

#include "client/drivers/arguments.h"
#include "client/report/spool.h"
#include "client/share/publish.h"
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

static const char *step_outcome_name(const struct build *build, const struct verdict *verdict,
                                     size_t index)
{
    enum step_outcome outcome =
        verdict->outcome == OUTCOME_HIT ? STEP_HIT : build->plan.steps.items[index]->outcome;
    return outcome == STEP_HIT ? "hit" : outcome == STEP_REMOTE ? "remote" : "local";
}

static json_t *steps_of(const struct build *build, const struct verdict *verdict)
{
    json_t *steps = json_array();
    const Entry__Result *result = verdict->whole ? verdict->whole->result.message : NULL;
    for (size_t i = 0; result && i < result->n_steps; i++)
        json_array_append_new(
            steps, json_pack("{s:o, s:o, s:s}", "tool",
                             text_json(field_text(build->arena, result->steps[i]->tool)), "arch",
                             text_json(field_text(build->arena, result->steps[i]->arch)), "outcome",
                             step_outcome_name(build, verdict, i)));
    return steps;
}

static uint64_t time_saved(const struct build *build, const struct verdict *verdict, uint64_t spent)
{
    if (!verdict->whole)
        return 0;
    if (verdict->outcome == OUTCOME_HIT)
        return verdict->whole->result.entry->cost_ms > spent
                   ? verdict->whole->result.entry->cost_ms - spent
                   : 0;
    uint64_t saved = 0;
    EACH (step, &build->plan.steps)
        saved += (*step)->outcome == STEP_HIT ? (*step)->cost_ms : 0;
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

static void tell_daemon(struct build *build, const struct verdict *verdict, json_t *record,
                        const struct strings *files, uint64_t saved)
{
    struct arena *arena = build->arena;
    Local__Finish finish = LOCAL__FINISH__INIT;
    count(arena, &finish, "calls", outcome_name(verdict->outcome), 1);
    count(arena, &finish, "time", "saved_ms", saved);
    if (verdict->cause)
        count(arena, &finish, "cause", cause_name(verdict->cause), 1);
    for (size_t i = 0; i < json_array_size(json_object_get(record, "steps")); i++)
        count(arena, &finish, "steps", step_outcome_name(build, verdict, i), 1);

    EACH (part, &build->fingerprint.parts)
        if (!text_equal(part->name, PART_ARCHITECTURES))
            MESSAGE_ADD(arena, &finish, toolchain, publish_part(arena, part));
    AUTO_FREE char *text = json_dumps(record, JSON_COMPACT | JSON_REAL_PRECISION(14));
    Local__Entry *entry = daemon_entry(arena, LOCAL__KIND__KIND_MEMO, bytes_of(text ? text : ""));
    EACH (file, files) {
        struct digest key = latest_key(*file);
        MESSAGE_ADD(arena, &finish, memos, daemon_put_message(arena, &key, entry));
    }
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FINISH;
    request.finish = &finish;
    if (!daemon_ask(&build->daemon, &request, -1, NULL, NULL) && build->daemon.lost.code)
        spool_add_counters(build->call, finish.add, finish.n_add);
}

/* The likeliest root of the others comes last, and so is the one whose text is shown. */
static void count_faults(const struct build *build, const struct verdict *verdict)
{
    const struct daemon *daemon = &build->daemon;
    const char *met[FAULT_COUNT] = {
        [FAULT_NO_DAEMON] = daemon->lost.code ? daemon->lost.message : NULL,
        [FAULT_TEMPORARY] = verdict->cause == CAUSE_NO_ROOM ? verdict->reasons.items[0] : NULL,
        [FAULT_STORE] = daemon->store_trouble,
        [FAULT_SERVER] = daemon->remote_trouble,
        [FAULT_WORKER] = verdict->whole ? build->remote_failure : NULL,
    };
    for (enum fault fault = FAULT_COUNT; fault--;)
        if (met[fault])
            spool_add_fault(build->call, fault, met[fault]);
}

static void write_log(const char *path, json_t *record)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0 || !log_object(fd, json_incref(record)))
        fprintf(stderr, "cubby: cannot write the log %s: %m\n", path);
}

void verdict_publish(struct build *build, const struct verdict *verdict)
{
    struct arena *arena = build->arena;
    const struct call *call = build->call;
    const struct whole *whole = verdict->whole;
    const Entry__Result *result = whole ? whole->result.message : NULL;
    const char *source =
        whole ? whole->source : absolute(call, arguments_source(&call->command.argv));
    const char *output = absolute(call, result && result->n_outputs
                                            ? field_text(arena, result->outputs[0]->path)
                                            : arguments_value(&call->command.argv, LIST("-o")));
    uint64_t spent = (uint64_t)(clock_steady_ms() - verdict->started_ms),
             saved = time_saved(build, verdict, spent);
    int64_t now_ms = clock_wall_ms();

    json_t *reasons = json_array();
    EACH (reason, &verdict->reasons)
        json_array_append_new(reasons, text_json(*reason));
    json_t *record =
        json_pack("{s:s, s:s, s:o, s:o, s:s, s:o, s:s, s:o, s:o, s:o, s:I, s:I, s:f}", "outcome",
                  outcome_name(verdict->outcome), "key", whole ? digest_hex(&whole->key).text : "",
                  "reason", text_json(strings_join(arena, &verdict->reasons, "; ")), "steps",
                  steps_of(build, verdict), "cause", cause_name(verdict->cause), "reasons", reasons,
                  "found_by", verdict->found_by ? verdict->found_by : "", "compiler",
                  text_json(call->wrapper ? call->wrapper : call->command.argv.items[0]), "source",
                  text_json(source), "output", text_json(output), "duration_ms", (json_int_t)spent,
                  "saved_ms", (json_int_t)saved, "time", (double)now_ms / 1000);
    if (whole)
        json_object_set_new(record, "local_key", json_string(digest_hex(&whole->local_key).text));
    if (call->settings.log)
        write_log(call->settings.log, record);

    struct strings files = {0};
    strings_push(arena, &files, NULL);
    if (source) {
        strings_push(arena, &files, source);
        strings_push(arena, &files, path_base(source));
    }
    if (output)
        strings_push(arena, &files, output);
    if (verdict->cause != CAUSE_DISABLED)
        tell_daemon(build, verdict, record, &files, saved);
    count_faults(build, verdict);
    json_decref(record);
}

json_t *verdict_latest(struct daemon *daemon, const char *file)
{
    struct digest key = latest_key(absolute(daemon->call, file));
    Local__Entry *entry = daemon_get(daemon, &key, false);
    if (!entry && file && !strchr(file, '/')) {
        key = latest_key(file);
        entry = daemon_get(daemon, &key, false);
    }
    return entry ? json_loadb(field_bytes(entry->body).data, entry->body.len, 0, NULL) : NULL;
}
