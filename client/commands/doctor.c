/* `cubby doctor` checks the set-up, and a toolchain if one is named. `cubby start` makes the same
 * checks of the set-up, one of which starts the daemon, and fails unless caching will work. */
#include "client/commands/command.h"
#include "client/explain/checks.h"
#include "common/text.h"

/* The command fails if a finding is `failing` or worse. */
static json_t *answer_of(struct request *request, const struct findings *findings,
                         enum finding_status failing)
{
    static const char *const statuses[] = {[FINDING_OK] = "ok",
                                           [FINDING_WARNING] = "warning",
                                           [FINDING_NO_CACHING] = "warning",
                                           [FINDING_PROBLEM] = "problem"};
    json_t *checks = json_array();
    EACH (finding, findings) {
        bool fails = finding->status >= failing;
        request->exit_code |= fails;
        json_array_append_new(
            checks, json_pack("{s:s, s:s, s:o, s:o, s:o}", "check", finding->check, "status",
                              statuses[fails ? FINDING_PROBLEM : finding->status], "detail",
                              text_json(finding->detail), "cure", text_json(finding->cure),
                              "failure", text_json(finding->failure)));
    }
    return json_pack("{s:b, s:o}", "ok", !request->exit_code, "checks", checks);
}

static json_t *diagnose(struct request *request, struct error *err)
{
    (void)err;
    struct findings findings = {0};
    check_setup(&request->daemon, &findings);
    check_sandbox(request->call, &findings);
    if (request->args[0])
        check_toolchain(request->call, request->args, &findings);
    return answer_of(request, &findings, FINDING_PROBLEM);
}

/* Each check builds on those before it, so the first that fails has the cause. */
static json_t *start(struct request *request, struct error *err)
{
    struct findings findings = {0};
    check_setup(&request->daemon, &findings);
    EACH (finding, &findings)
        if (finding->status >= FINDING_NO_CACHING && !err->code)
            error_set(err, ERR_FAILED, "%s: %s", finding->check, finding->detail);
    return answer_of(request, &findings, FINDING_NO_CACHING);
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
    .checks_settings = true,
    .gather = diagnose,
    .show = show,
};
const struct subcommand command_start = {
    .name = "start",
    .arguments = "",
    .summary = "start the daemon; fail unless caching works",
    .details =
        "Begin a CI job with it. It checks the settings, the store, the daemon, the server and\n"
        "observation, and exits with 1 and the cause if caching will not work as it is set up.",
    .examples = {"cubby start && cmake --build build"},
    .checks_settings = true,
    .gather = start,
    .show = show,
};
