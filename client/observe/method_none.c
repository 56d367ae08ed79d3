/* No observation: the process only runs. */
#include "client/observe/method.h"
#include "common/file.h"
#include "common/linux.h"
#include "common/text.h"

#include <signal.h>
#include <unistd.h>

bool method_has_own_proc(void)
{
    AUTO(arena) arena = {0};
    return text_equal(file_link_target(&arena, "/proc/self"), arena_printf(&arena, "%d", getpid()));
}

static bool start(struct watched *watched, struct error *err)
{
    watched->watch->trace->doubt = "neither seccomp nor ptrace is allowed here";
    if (!process_start(&watched->spec, &watched->watch->first, err))
        return false;
    watched->done = (int)syscall(SYS_pidfd_open, watched->watch->first, 0);
    return true;
}

static void finish(struct watched *watched)
{
    if (watched->watch->stopping)
        kill(watched->watch->first, SIGKILL);
    watched->status = process_wait_with_usage(watched->watch->first, &watched->usage);
    close_at(&watched->done);
}

const struct method method_none = {"none", start, NULL, finish};
