/* Whether a server on this machine could have workers. A client needs no sandbox, so there is a
 * finding only where one is denied, and it is a warning. */
#include "client/daemon/daemon_start.h"
#include "client/explain/checks.h"
#include "client/observe/run.h"
#include "common/text.h"
#include "common/userns.h"

void check_sandbox(struct call *call, struct findings *findings)
{
    struct arena *arena = call->arena;
    const char *program = daemon_program(call);
    if (!program)
        return;
    struct runner runner = {.arena = arena, .cancel = &call->cancel};
    struct command command = {program, strings_from(arena, LIST(program, USERNS_CHECK_OPTION)),
                              call->command.env};
    struct error err = {0};
    struct run run;
    if (!run_wrapper(&runner, &command, NULL, NULL, &run, &err) || !run.status)
        return;
    struct strings lines =
        strings_split(arena, arena_copy(arena, run.out.data, run.out.size), '\n');
    if (lines.count >= 2)
        PUSH(arena, findings,
             (struct finding){"sandbox", FINDING_WARNING,
                              arena_printf(arena, "%s; this matters only to a server with workers",
                                           lines.items[0]),
                              lines.items[1], NULL});
}
