#include "client/drivers/dry_run.h"

#include "client/base/cause.h"
#include "client/drivers/driver.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

static bool is_lasting_change(const struct planner *planner, const struct access *access)
{
    if (!(access->how & ACCESS_CHANGE) || plan_in_scratch(&planner->plan, access->path))
        return false;
    /* hipcc makes a folder of its own for a response file, and removes it. */
    return (access->seen && access->seen->type != FILE_ABSENT) ||
           seen_now(access->path).type != FILE_ABSENT;
}

/* A driver that writes in a dry run would write something else, or more, in a real one. But the
 * programs that it asks for their versions do run for real, and what they add to their logs is
 * right as long as every call is planned. */
static bool check_changes(struct planner *planner, const struct command *command,
                          const struct trace *trace, struct error *err)
{
    size_t programs = 0;
    EACH (access, &trace->accesses)
        programs += ((*access)->how & ACCESS_EXECUTE) != 0;
    EACH (access, &trace->accesses) {
        if (!is_lasting_change(planner, *access))
            continue;
        if (programs == 1 || ((*access)->how & ACCESS_CHANGE & ~(unsigned)ACCESS_AMEND))
            return DECLINE(err, CAUSE_OPTION, "%s changes %s even in a dry run",
                           path_base(command->program), (*access)->path);
        planner->plan.is_fleeting = true;
    }
    return true;
}

static bool asks_for_gpus(const struct trace *trace)
{
    EACH (access, &trace->accesses)
        if (((*access)->how & ACCESS_EXECUTE) &&
            text_matches(path_base((*access)->path),
                         LIST("__nvcc_device_query", "rocm_agent_enumerator", "amdgpu-arch",
                              "nvptx-arch", "offload-arch")))
            return true;
    return false;
}

/* Whatever made the driver copy its command line into the plan, the copy has `option` in it. */
static bool check_answer(const struct command *command, const char *option, const struct run *run,
                         struct error *err)
{
    const char *name = path_base(command->program);
    if (bytes_contain(run->err, option))
        return FAIL(err, ERR_UNSUPPORTED, "%s records its command line", name);
    return !run->out.size || FAIL(err, ERR_UNSUPPORTED, "%s prints more than its plan", name);
}

static bool ask(struct planner *planner, const struct command *command, struct run *run,
                struct trace **trace, struct error *err)
{
    struct observer *observer = planner->observer;
    const struct driver *driver = driver_for(planner->arena, command->program);
    struct watch watch = {
        .trace = observer_new_trace(observer), .links = true, .expected = driver_expected(driver)};
    if (!run_command(&observer->runner, command, &watch, run, err)) {
        if (!watch.unexpected)
            return false;
        /* What the plan leaves out would be skipped, so such a driver is run as a wrapper. */
        if (!driver || !driver->plans_wrappers)
            return DECLINE(err, planner->plan.passes.count ? CAUSE_COMPILER : CAUSE_WRAPPER,
                           "%s starts %s", command->program, watch.unexpected);
        planner->plan.is_fleeting = true;
        if (!observer_run_wrapper(observer, command, NULL, NULL, run, err))
            return false;
    }
    trace_merge(planner->plan.trace, watch.trace);
    *trace = watch.trace;
    observer_note_failure(observer, run);
    return true;
}

bool drivers_dry_run(struct planner *planner, const struct command *command, const char *option,
                     struct run *run, struct trace **trace, struct error *err)
{
    struct command asking = {command->program,
                             strings_from(planner->arena, LIST(command->argv.items[0], option)),
                             command->env};
    for (size_t i = 1; i < command->argv.count; i++)
        strings_push(planner->arena, &asking.argv, command->argv.items[i]);
    if (!ask(planner, &asking, run, trace, err))
        return false;
    if (run->status)
        return DECLINE(err, CAUSE_COMPILE_ERROR, "%s rejects the command line",
                       path_base(command->program));
    planner->plan.is_fleeting |= asks_for_gpus(*trace);
    return check_changes(planner, command, *trace, err) && check_answer(command, option, run, err);
}

bool dry_run_admit_variables(struct planner *planner, const struct strings *env,
                             const char *const *families, struct error *err)
{
    struct strings unlisted = variables_select(planner->arena, env, VARIABLES_CODE);
    EACH (assignment, &unlisted)
        if (text_matches(*assignment, families))
            return FAIL(err, ERR_UNSUPPORTED, "the plan may not show what the variable %.*s does",
                        (int)strcspn(*assignment, "="), *assignment);
    return true;
}
