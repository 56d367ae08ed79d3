/* `cubby stop` and `cubby clear`. */
#include "client/commands/command.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/frame.h"

#include <stdio.h>

static bool read_timeout(struct request *request, struct error *err)
{
    const char *const *args = request->args;
    if (!args[0])
        return true;
    if (!text_equal(args[0], "--timeout"))
        return FAIL(err, ERR_INVALID, "unexpected argument '%s'", args[0]);
    if (!args[1])
        return FAIL(err, ERR_INVALID, "--timeout needs a duration, such as 30s or 10min");
    return config_set(&request->call->settings.config, "stop_timeout", args[1], "--timeout", err);
}

static bool uploads_wait(const struct call *call)
{
    struct strings names;
    return dir_list(call->arena, path_join(call->arena, call->settings.dir, UPLOADS_NAME), &names,
                    NULL) &&
           names.count;
}

static bool ask_to_stop(struct daemon *daemon, Local__Reply **reply, struct error *err)
{
    uint64_t timeout_ms = daemon->call->settings.stop_timeout_ms;
    Local__Empty empty = LOCAL__EMPTY__INIT;
    Local__Request message = LOCAL__REQUEST__INIT;
    message.call_case = LOCAL__REQUEST__CALL_STOP;
    message.stop = &empty;
    message.stop_timeout_ms = timeout_ms ? timeout_ms : 1;
    return daemon_ask(daemon, &message, -1, reply, err);
}

static json_t *stop(struct request *request, struct error *err)
{
    Local__Reply *reply = NULL;
    request->daemon.may_start = false;
    if (!read_timeout(request, err))
        return NULL;
    bool was_running = ask_to_stop(&request->daemon, &reply, err);
    if (!was_running && err->code != ERR_NOT_FOUND)
        return NULL;
    /* What a killed daemon has left takes another to finish. */
    AUTO(daemon) next = {.call = request->call, .may_start = true};
    bool stuck = !was_running && uploads_wait(request->call) && !ask_to_stop(&next, &reply, err);
    json_t *answer =
        uploads_json(reply && reply->status ? reply->status : &(Local__Status)LOCAL__STATUS__INIT);
    json_object_set_new(answer, "was_running", json_boolean(was_running));
    json_object_set_new(answer, "problem", text_json(stuck ? err->message : ""));
    return answer;
}

/* On standard error, and with success: nothing is lost, and a build should not fail for it. */
static void warn_of_rest(json_t *answer, struct buf *out)
{
    (void)out;
    AUTO(buf) text = {0};
    if (json_string_length(json_object_get(answer, "problem"))) {
        buf_add_text(&text, "uploads are left, and no daemon starts to finish them: ");
        show_text(&text, answer, "problem");
    } else if (show_number(answer, "uploads_pending")) {
        show_uploads(&text, answer);
        buf_add_text(
            &text, "; they stay in the cache folder, and go on at the next call with their remote");
        if (json_string_length(json_object_get(answer, "last_error"))) {
            buf_add_text(&text, "\ncubby stop: last error: ");
            show_text(&text, answer, "last_error");
        }
    }
    if (text.size)
        fprintf(stderr, "cubby stop: %s\n", buf_text(&text));
}

static json_t *clear(struct request *request, struct error *err)
{
    return daemon_tell(&request->daemon, LOCAL__REQUEST__CALL_CLEAR, NULL, err) ? json_object()
                                                                                : NULL;
}

static void show_nothing(json_t *answer, struct buf *out)
{
    (void)answer;
    (void)out;
}

const struct subcommand command_stop = {
    .name = "stop",
    .arguments = "[--timeout TIME]",
    .summary = "finish uploads, then stop the local daemon",
    .details =
        "End a CI job with it. Uploads may go on for TIME, or else for the setting stop_timeout.\n"
        "It says what is left then, which the next daemon finishes, and still exits with 0.",
    .examples = {"cmake --build build; cubby stop", "cubby stop --timeout 10min"},
    .option = "--timeout",
    .most = 2,
    .gather = stop,
    .show = warn_of_rest,
};
const struct subcommand command_clear = {
    .name = "clear",
    .arguments = "",
    .summary = "empty the local store",
    .details = "Uploads that wait are dropped too. The server's results stay, and so do the counts "
               "of\n'cubby stats'.",
    .examples = {"cubby clear && cubby stats --zero"},
    .gather = clear,
    .show = show_nothing,
};
