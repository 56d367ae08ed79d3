#include "client/drivers/wrapped_pass.h"

#include "client/drivers/driver.h"
#include "common/text.h"

struct search {
    const struct call *call;
    const struct pass *pass;
    struct command *started;
};

static enum interception_answer note_compiler(void *context, struct execution *execution)
{
    const struct search *search = context;
    if (!driver_for(search->call->arena, execution->path))
        return INTERCEPT_FOLLOW;
    if (text_equal(execution->directory, search->call->cwd) &&
        strings_have(&execution->command.argv, search->pass->text))
        *search->started = execution->command;
    return INTERCEPT_RELEASE;
}

bool wrapped_pass_run(struct observer *observer, const struct pass *pass, struct monitor *monitor,
                      struct command *started, struct run *run, struct error *err)
{
    struct search search = {observer->call, pass, started};
    struct interception interception = {observer->call->arena, note_compiler, .context = &search};
    *started = (struct command){0};
    return observer_run_wrapper(observer, &pass->command, &interception, monitor, run, err);
}
