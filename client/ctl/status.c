/* cubbyctl status: what any REAPI service says about itself, and what cubbyd adds. */
#include "client/ctl/commands.h"

#include "client/ctl/connect.h"
#include "common/text.h"
#include "proto/wire/methods.h"

#include <cubby.pb-c.h>
#include <stdio.h>

static json_t *count(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static void add_details(json_t *report, const Cubby__StatusResponse *status)
{
    json_t *gpus = json_array();
    for (size_t i = 0; i < status->n_gpus; i++)
        json_array_append_new(gpus, text_json(status->gpus[i]));
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"version", text_json(status->version)},
        {"caller", text_json(status->caller)},
        {"role", text_json(status->role)},
        {"namespace", text_json(status->namespace_name)},
        {"size", count(status->size)},
        {"max_size", count(status->max_size)},
        {"entries", count(status->entries)},
        {"runs_actions_on", text_json(status->runs_actions_on)},
        {"slots", count(status->slots)},
        {"running", count(status->running)},
        {"queued", count(status->queued)},
        {"gpus", gpus},
    };
    for (size_t i = 0; i < COUNT(fields); i++)
        json_object_set_new(report, fields[i].name, fields[i].value);
    if (*status->sandbox_problem)
        json_object_set_new(report, "sandbox_problem", text_json(status->sandbox_problem));
}

static void add_value(struct buf *out, const char *name, const json_t *value)
{
    if (json_is_string(value))
        text_add_printable(out, json_string_value(value));
    else if (json_is_boolean(value))
        buf_add_text(out, json_is_true(value) ? "yes" : "no");
    else if (json_is_integer(value) && text_ends(name, "size"))
        text_add_size(out, (uint64_t)json_integer_value(value));
    else if (json_is_integer(value))
        buf_printf(out, "%lld", json_integer_value(value));
    else if (!json_array_size(value))
        buf_add_text(out, "none");
    for (size_t i = 0; i < json_array_size(value); i++) {
        buf_add_text(out, i ? ", " : "");
        add_value(out, name, json_array_get(value, i));
    }
}

static void print_table(struct arena *arena, json_t *report)
{
    AUTO(buf) out = {0};
    for (void *at = json_object_iter(report); at; at = json_object_iter_next(report, at)) {
        const char *name = json_object_iter_key(at);
        buf_printf(&out, "%-17s", text_replace(arena, name, "_", " "));
        add_value(&out, name, json_object_iter_value(at));
        buf_add_char(&out, '\n');
    }
    fputs(buf_text(&out), stdout);
}

bool ctl_status(const struct arguments *arguments, int *exit_code, struct error *err)
{
    struct arena *arena = arguments->arena;
    AUTO(connection) server = {0};
    struct remote_features features;
    if (!connection_open(&server, arena, err) ||
        !remote_features(server.remote, &server.wait, &features, err))
        return false;
    json_t *report = json_pack("{s:o, s:b, s:b, s:b}", "remote", text_json(server.url),
                               "accepts_results", features.accepts_results, "executes",
                               features.executes, "zstd", features.zstd_streams);

    /* Other services may know neither of these. */
    Google__HealthCheckRequest question = GOOGLE__HEALTH_CHECK_REQUEST__INIT;
    struct rpc_unary call = {METHOD_HEALTH_CHECK, &question.base,
                             &google__health_check_response__descriptor, 0};
    const Google__HealthCheckResponse *health =
        remote_call(server.remote, &call, &server.wait, arena, NULL);
    if (health) {
        *exit_code = health->status != GOOGLE__HEALTH_CHECK_RESPONSE__STATE__SERVING;
        json_object_set_new(report, "healthy", json_boolean(!*exit_code));
    }
    Cubby__StatusRequest request = CUBBY__STATUS_REQUEST__INIT;
    request.instance_name = field_of_text(server.instance);
    call = (struct rpc_unary){METHOD_STATUS, &request.base, &cubby__status_response__descriptor, 0};
    const Cubby__StatusResponse *status =
        remote_call(server.remote, &call, &server.wait, arena, NULL);
    if (status)
        add_details(report, status);

    if (arguments_get(arguments, "--json")) {
        json_dumpf(report, stdout, JSON_COMPACT);
        putchar('\n');
    } else {
        print_table(arena, report);
    }
    json_decref(report);
    return true;
}
