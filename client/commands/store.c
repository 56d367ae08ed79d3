/* `cubby stop` and `cubby clear`. */
#include "client/commands/command.h"

static json_t *stop(struct request *request, struct error *err)
{
    request->daemon.may_start = false;
    bool stopped = daemon_tell(&request->daemon, LOCAL__REQUEST__CALL_STOP, NULL, err);
    return stopped || err->code == ERR_NOT_FOUND ? json_pack("{s:b}", "was_running", stopped)
                                                 : NULL;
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
    .arguments = "",
    .summary = "finish uploads, then stop the local daemon",
    .details = "End a CI job with it. The next call starts a daemon again.",
    .examples = {"cmake --build build; cubby stop"},
    .gather = stop,
    .show = show_nothing,
};
const struct subcommand command_clear = {
    .name = "clear",
    .arguments = "",
    .summary = "empty the local store",
    .details = "The server's results stay, and so do the counts of 'cubby stats'.",
    .examples = {"cubby clear && cubby stats --zero"},
    .gather = clear,
    .show = show_nothing,
};
