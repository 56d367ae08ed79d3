/* `cubby stats`: the counters of the local store's daemon, and those in the spool. */
#include "client/base/spool.h"
#include "client/commands/command.h"
#include "client/explain/call_log.h"
#include "common/text.h"
#include "common/url.h"

#include <inttypes.h>

static json_t *counter(const json_t *counters, const char *group, const char *name)
{
    AUTO_FREE char *full = xprintf("%s.%s", group, name);
    return json_integer((json_int_t)show_number(counters, full));
}

static json_t *causes_of(const json_t *counters, bool bypasses)
{
    json_t *causes = json_object();
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        json_t *count = counter(counters, "cause", cause_name(cause));
        if (json_integer_value(count) && cause_is_bypass(cause) == bypasses)
            json_object_set(causes, cause_name(cause), count);
        json_decref(count);
    }
    return causes;
}

static json_t *faults_of(const json_t *counters)
{
    json_t *faults = json_object();
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        if (show_number(counters, fault_counter(fault)))
            json_object_set(faults, fault_name(fault),
                            json_object_get(counters, fault_counter(fault)));
    return faults;
}

static json_t *daemon_counters(const Local__Status *status)
{
    json_t *counters = json_object();
    for (size_t i = 0; i < status->n_counters; i++)
        if (!text_matches(status->counters[i]->name,
                          LIST("calls.*", "cause.*", "fault.*", "steps.*", "time.*")))
            json_object_set_new(counters, status->counters[i]->name,
                                json_integer((json_int_t)status->counters[i]->value));
    return counters;
}

static json_t *counts_of(const struct call *call, const Local__Status *status)
{
    json_t *counters = json_object(), *answer = json_object();
    const char *latest = spool_read(call, counters);
    for (size_t i = 0; i < status->n_counters; i++)
        spool_sum(counters, status->counters[i]->name, (json_int_t)status->counters[i]->value);
    for (enum call_outcome outcome = 0; outcome < CALL_OUTCOMES; outcome++)
        json_object_set_new(answer, call_outcome_name(outcome),
                            counter(counters, "calls", call_outcome_name(outcome)));
    json_object_set_new(answer, "miss_reasons", causes_of(counters, false));
    json_object_set_new(answer, "bypass_reasons", causes_of(counters, true));
    json_object_set_new(answer, "faults", faults_of(counters));
    json_object_set_new(answer, "last_fault", text_json(latest));
    json_object_set_new(answer, "steps",
                        json_pack("{s:o, s:o, s:o}", "hit", counter(counters, "steps", "hit"),
                                  "local", counter(counters, "steps", "local"), "remote",
                                  counter(counters, "steps", "remote")));
    json_object_set_new(answer, "saved_ms", counter(counters, "time", "saved_ms"));
    json_decref(counters);
    return answer;
}

json_t *uploads_json(const Local__Status *status)
{
    return json_pack("{s:I, s:I, s:I, s:o}", "uploads_pending", (json_int_t)status->uploads_pending,
                     "pending_entries", (json_int_t)status->pending_entries, "pending_bytes",
                     (json_int_t)status->pending_bytes, "last_error",
                     text_json(status->last_remote_error));
}

void show_uploads(struct buf *out, const json_t *uploads)
{
    buf_printf(out, "%" PRIu64 " uploads pending", show_number(uploads, "uploads_pending"));
    if (!show_number(uploads, "pending_entries"))
        return;
    buf_printf(out, " (%" PRIu64 " entries, ", show_number(uploads, "pending_entries"));
    text_add_size(out, show_number(uploads, "pending_bytes"));
    buf_add_char(out, ')');
}

/* Without a daemon there is still the spool to show, and what is wrong. */
static json_t *gather(struct request *request, struct error *err)
{
    bool zero = request->args[0] != NULL;
    if (zero && !text_equal(request->args[0], "--zero")) {
        error_set(err, ERR_INVALID, "unexpected argument '%s'", request->args[0]);
        return NULL;
    }
    Local__Reply *reply = NULL;
    struct error problem = {0};
    bool reached = daemon_tell(&request->daemon, LOCAL__REQUEST__CALL_STATUS, &reply, &problem) &&
                   reply->status;
    if (reached && zero &&
        !daemon_tell(&request->daemon, LOCAL__REQUEST__CALL_ZERO_COUNTERS, NULL, err))
        return NULL;
    const Local__Status *status = reached ? reply->status : &(Local__Status)LOCAL__STATUS__INIT;
    const struct settings *settings = &request->call->settings;
    json_t *answer = counts_of(request->call, status);
    if (zero)
        spool_zero(request->call);
    json_object_set_new(answer, "store",
                        json_pack("{s:o, s:I, s:I, s:I}", "dir", text_json(settings->dir), "size",
                                  (json_int_t)status->size, "max_size",
                                  (json_int_t)status->max_size, "entries",
                                  (json_int_t)status->entries));
    json_t *remote = uploads_json(status);
    json_object_set_new(remote, "url",
                        text_json(url_shown(request->call->arena, settings->remote)));
    json_object_set_new(remote, "uploads_for_others",
                        json_integer((json_int_t)status->uploads_for_others));
    json_object_set_new(answer, "remote", remote);
    json_object_set_new(answer, "daemon",
                        json_pack("{s:I, s:o, s:o, s:o}", "pid", (json_int_t)status->pid, "version",
                                  text_json(status->version), "counters", daemon_counters(status),
                                  "problem", text_json(reached ? "" : problem.message)));
    return answer;
}

static void show_faults(struct buf *out, const json_t *faults)
{
    if (json_object_size(faults))
        buf_add_text(out, "Faults\n");
    for (enum fault fault = 0; fault < FAULT_COUNT; fault++)
        if (show_number(faults, fault_name(fault)))
            buf_printf(out, "  %-32s %8" PRIu64 "\n", fault_label(fault),
                       show_number(faults, fault_name(fault)));
}

/* Returns whether there was any text to show. */
static bool show_line(struct buf *out, const char *title, const json_t *object, const char *field)
{
    if (!json_string_length(json_object_get(object, field)))
        return false;
    buf_printf(out, "\n%-12s", title);
    show_text(out, object, field);
    return true;
}

static void show_causes(struct buf *out, const json_t *causes)
{
    for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (show_number(causes, cause_name(cause)))
            buf_printf(out, "  %-32s %8" PRIu64 "\n", cause_label(cause),
                       show_number(causes, cause_name(cause)));
}

static void show(json_t *answer, struct buf *out)
{
    const json_t *steps = json_object_get(answer, "steps"),
                 *store = json_object_get(answer, "store"),
                 *remote = json_object_get(answer, "remote");
    uint64_t hits = show_number(answer, "hit"), partial = show_number(answer, "partial"),
             misses = partial + show_number(answer, "miss");
    buf_printf(out, "%-34s %8" PRIu64, "Hits", hits);
    if (hits + misses)
        buf_printf(out, "  (%.1f %%)", 100.0 * (double)hits / (double)(hits + misses));
    buf_printf(out, "\n%-34s %8" PRIu64 "  (%" PRIu64 " reused some steps)\n", "Misses", misses,
               partial);
    show_causes(out, json_object_get(answer, "miss_reasons"));
    buf_printf(out, "%-34s %8" PRIu64 "\n", "Passed through", show_number(answer, "bypass"));
    show_causes(out, json_object_get(answer, "bypass_reasons"));
    show_faults(out, json_object_get(answer, "faults"));
    buf_printf(out,
               "\nSteps       %" PRIu64 " hit, %" PRIu64 " run here, %" PRIu64
               " run on workers\nTime saved  ",
               show_number(steps, "hit"), show_number(steps, "local"),
               show_number(steps, "remote"));
    text_add_duration(out, show_number(answer, "saved_ms"));
    if (show_line(out, "Problem", json_object_get(answer, "daemon"), "problem")) {
        buf_add_text(out, "\n            Only the calls that reached no daemon are counted above.");
    } else {
        buf_add_text(out, "\nStore       ");
        text_add_size(out, show_number(store, "size"));
        buf_add_text(out, " of ");
        text_add_size(out, show_number(store, "max_size"));
        buf_add_text(out, " in ");
        show_text(out, store, "dir");
    }
    uint64_t pending = show_number(remote, "uploads_pending"),
             others = show_number(remote, "uploads_for_others");
    if (show_line(out, "Server", remote, "url")) {
        buf_add_text(out, ", ");
        show_uploads(out, remote);
    } else {
        others = pending;
    }
    if (others)
        buf_printf(out, "\nUploads     %" PRIu64 " wait for a remote or namespace that is not set",
                   others);
    show_line(out, "Last error", remote, "last_error");
    show_line(out, "Last fault", answer, "last_fault");
    buf_add_char(out, '\n');
}

const struct subcommand command_stats = {
    .name = "stats",
    .arguments = "[--zero]",
    .summary = "hits, misses by reason, and time saved",
    .details = "--zero shows the counts, and then sets them to zero. The store stays as it is.",
    .examples = {"cubby stats --zero", "cubby stats --json | jq .miss_reasons"},
    .option = "--zero",
    .most = 1,
    .gather = gather,
    .show = show,
};
