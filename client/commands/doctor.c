/* `cubby doctor`: checks the set-up, and a toolchain if one is named. Exits with 1 on a problem. */
#include "client/commands/command.h"
#include "client/explain/checks.h"
#include "common/text.h"

static json_t *gather(struct request *request, struct error *err)
{
    static const char *const statuses[] = {"ok", "warning", "problem"};
    (void)err;
    struct findings findings = {0};
    check_setup(&request->daemon, &findings);
    if (request->args[0])
        check_toolchain(request->call, request->args, &findings);

    json_t *checks = json_array();
    EACH (finding, &findings) {
        request->exit_code |= finding->status == FINDING_PROBLEM;
        json_array_append_new(checks, json_pack("{s:s, s:s, s:o, s:o, s:o}", "check",
                                                finding->check, "status", statuses[finding->status],
                                                "detail", text_json(finding->detail), "cure",
                                                text_json(finding->cure), "failure",
                                                text_json(finding->failure)));
    }
    return json_pack("{s:b, s:o}", "ok", !request->exit_code, "checks", checks);
}

static void show(json_t *answer, struct buf *out)
{
    const json_t *checks = json_object_get(answer, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        buf_printf(out, "%-8s %-12s ", json_string_value(json_object_get(check, "status")),
                   json_string_value(json_object_get(check, "check")));
        show_text(out, check, "detail");
        if (json_string_length(json_object_get(check, "cure"))) {
            buf_printf(out, "\n%-21s cure: ", "");
            show_text(out, check, "cure");
        }
        buf_add_char(out, '\n');
    }
}

const struct subcommand command_doctor = {
    .name = "doctor",
    .arguments = "[COMPILER [ARGS...]]",
    .summary = "check the set-up and the toolchain",
    .details =
        "With a compiler, it also compiles a few standard headers with those flags, and the\n"
        "source if one is named. It exits with 1 on a problem, and with 0 on a warning.",
    .examples = {"cubby doctor", "cubby doctor nvcc -arch=sm_90 -c kernel.cu"},
    .most = SIZE_MAX,
    .gather = gather,
    .show = show,
};
