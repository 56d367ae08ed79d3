#include "client/drivers/dry_run.h"

#include "common/path.h"
#include "common/text.h"

bool drivers_dry_run(struct build *build, const struct command *command, const char *option,
                     struct run *run, struct trace **trace, struct error *err)
{
    struct command asking = {command->program, {0}, command->env};
    strings_append(build->arena, &asking.argv, &command->argv);
    strings_push(build->arena, &asking.argv, option);
    if (!build_ask(build, &asking, run, trace, err))
        return false;
    if (run->status)
        return DECLINE(build, CAUSE_COMPILE_ERROR, err, "%s rejects the command line",
                       path_base(command->program));

    EACH (access, &(*trace)->accesses)
        if (((*access)->how & ACCESS_EXECUTE) &&
            text_matches(path_base((*access)->path),
                         LIST("__nvcc_device_query", "rocm_agent_enumerator", "amdgpu-arch",
                              "nvptx-arch", "offload-arch")))
            build->plan_again = true;
    return true;
}
