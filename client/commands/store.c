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
    "stop", "", "finish uploads, then stop the local daemon", 0, 0, stop, show_nothing};
const struct subcommand command_clear = {"clear", "",          "empty the local store", 0, 0,
                                         clear,   show_nothing};
