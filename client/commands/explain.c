/* `cubby explain`: the record of the latest call. */
#include "client/commands/command.h"
#include "client/explain/call_log.h"
#include "client/explain/latest_call.h"
#include "common/text.h"

static json_t *gather(struct request *request, struct error *err)
{
    const char *file = request->args[0];
    json_t *record = latest_call_find(&request->daemon, file);
    if (request->daemon.lost.code)
        *err = request->daemon.lost;
    else if (!record)
        error_set(err, ERR_NOT_FOUND, "no compile%s%s is on record in %s", file ? " of " : "",
                  file ? file : "", request->call->settings.dir);
    return record;
}

static const char *naming_field(const json_t *record)
{
    const char *source = json_string_value(json_object_get(record, "source")),
               *cause = json_string_value(json_object_get(record, "cause"));
    if (!source || !*source)
        return "compiler";
    if (!latest_call_only_links(source, text_equal(cause, cause_name(CAUSE_LINK)) ? CAUSE_LINK
                                                                                  : CAUSE_NONE))
        return "source";
    return json_string_length(json_object_get(record, "output")) ? "output" : "compiler";
}

static void show(json_t *record, struct buf *out)
{
    static const char *const headlines[CALL_OUTCOMES] = {"hit", "partial hit", "miss",
                                                         "passed through"};
    const char *outcome = json_string_value(json_object_get(record, "outcome"));
    show_text(out, record, naming_field(record));
    for (enum call_outcome known = 0; known < CALL_OUTCOMES; known++)
        if (text_equal(outcome, call_outcome_name(known)))
            buf_printf(out, ": %s", headlines[known]);
    if (show_number(record, "saved_ms")) {
        buf_add_text(out, ", saved ");
        text_add_duration(out, show_number(record, "saved_ms"));
    }
    buf_add_char(out, '\n');

    const json_t *reasons = json_object_get(record, "reasons"),
                 *steps = json_object_get(record, "steps");
    for (size_t i = 0; i < json_array_size(reasons); i++) {
        buf_add_text(out, "  - ");
        show_text(out, json_array_get(reasons, i), NULL);
        buf_add_char(out, '\n');
    }
    for (size_t i = 0; json_array_size(steps) > 1 && i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        buf_printf(out, "  %-7s", json_string_value(json_object_get(step, "outcome")));
        show_text(out, step, "tool");
        buf_add_text(out, json_string_length(json_object_get(step, "arch")) ? " " : "");
        show_text(out, step, "arch");
        const json_t *cut_off = json_object_get(record, "cut_off");
        for (size_t j = 0; j < json_array_size(cut_off); j++)
            if (json_integer_value(json_array_get(cut_off, j)) == (json_int_t)i)
                buf_add_text(out, " (its front end ran, and showed the same device code)");
        buf_add_char(out, '\n');
    }
}

const struct subcommand command_explain = {
    .name = "explain",
    .arguments = "[FILE]",
    .summary = "why the last compile missed or was passed through",
    .details = "FILE is a source or an object. Without it, the last call of all is explained.",
    .examples = {"cubby explain src/kernel.cu", "cubby explain --json build/kernel.o"},
    .most = 1,
    .gather = gather,
    .show = show,
};
