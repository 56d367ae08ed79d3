/* cubbyctl status: what any REAPI service says about itself, and what cubbyd adds. */
#include "client/ctl/commands.h"

#include "client/ctl/print.h"
#include "common/tokens.h"
#include "proto/rpc/client.h"
#include "proto/wire/json.h"
#include "proto/wire/methods.h"

#include <cubby.pb-c.h>

static void add_details(json_t *fields, const Cubby__StatusResponse *status)
{
    bool is_anonymous =
        text_equal(status->role, role_name(ROLE_ANONYMOUS)); /* It is told no more. */
    json_t *details = message_to_json(&status->base);
    json_object_set(details, "namespace", json_object_get(details, "namespace_name"));
    for (const char *const *name =
             LIST("version", "caller", "role", "namespace", "size", "max_size", "entries",
                  "runs_actions_on", "slots", "running", "queued", "gpus");
         *name; name++)
        if (!is_anonymous || text_matches(*name, LIST("caller", "role", "namespace")))
            json_object_set(fields, *name, json_object_get(details, *name));
    if (*status->sandbox_problem)
        json_object_set_new(fields, "sandbox_problem", text_json(status->sandbox_problem));
    json_decref(details);
}

static const char *shown_value(struct arena *arena, const char *name, const json_t *value)
{
    uint64_t number = (uint64_t)json_integer_value(value);
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "yes" : "no";
    if (json_is_integer(value))
        return text_ends(name, "size") ? text_size(arena, number) : text_number(arena, number);
    struct strings items = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        strings_push(arena, &items, shown_value(arena, name, json_array_get(value, i)));
    return items.count ? strings_join(arena, &items, ", ") : "none";
}

static void print_table(struct arena *arena, json_t *fields)
{
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        const char *name = json_object_iter_key(at);
        print_line("%-17s%s", text_replace(arena, name, "_", " "),
                   shown_value(arena, name, json_object_iter_value(at)));
    }
    json_decref(fields);
}

bool cmd_status(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    struct remote_features features;
    if (!ctl_connect(ctl, err) || !remote_features(ctl->remote, &ctl->wait, &features, err))
        return false;
    json_t *fields =
        json_pack("{s:o, s:b, s:b, s:b}", "remote", text_json(ctl->url), "accepts_results",
                  features.accepts_results, "executes", features.executes, "zstd", features.zstd);

    /* Other services may know neither of these. */
    Google__HealthCheckRequest question = GOOGLE__HEALTH_CHECK_REQUEST__INIT;
    struct rpc_unary call = {METHOD_HEALTH_CHECK, &question.base,
                             &google__health_check_response__descriptor, 0};
    const Google__HealthCheckResponse *health =
        remote_call(ctl->remote, &call, &ctl->wait, arena, NULL);
    if (health) {
        ctl->exit_code = health->status != GOOGLE__HEALTH_CHECK_RESPONSE__STATE__SERVING;
        json_object_set_new(fields, "healthy", json_boolean(!ctl->exit_code));
    }
    Cubby__StatusRequest request = CUBBY__STATUS_REQUEST__INIT;
    call = (struct rpc_unary){METHOD_STATUS, &request.base, &cubby__status_response__descriptor, 0};
    const Cubby__StatusResponse *status = remote_call(ctl->remote, &call, &ctl->wait, arena, NULL);
    if (status)
        add_details(fields, status);

    if (ctl->json)
        print_json(fields);
    else
        print_table(arena, fields);
    return true;
}
