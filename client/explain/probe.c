#include "client/explain/probe.h"

#include "client/base/cause.h"
#include "client/drivers/arguments.h"
#include "client/drivers/planning.h"
#include "client/run/wrapper.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool probe_start(struct probe *probe, struct call *call, const char *const *argv, struct error *err)
{
    struct arena *arena = call->arena;
    if (!call_set_command(call, argv, err))
        return false;
    const struct strings *words = &call->command.argv;
    const char *temporary = env_get(&call->command.env, "TMPDIR");
    *probe = (struct probe){.call = call,
                            .source = arguments_source(words),
                            .daemon = {.call = call, .may_start = true}};
    probe->dir = mkdtemp((char *)path_join(arena, temporary && *temporary ? temporary : "/tmp",
                                           "cubby-probe-XXXXXX"));
    if (!probe->dir)
        return FAIL_ERRNO(err, "cannot make a temporary folder");

    const char *named = probe->source;
    probe->flags = arguments_without_files(arena, words, &named);
    probe->suffix = arguments_suffix(words, named);
    return true;
}

const char *probe_product(const struct probe *probe)
{
    return path_join(probe->call->arena, probe->dir, "product");
}

static bool command_for(struct probe *probe, const char *text, bool link, struct strings *argv,
                        struct error *err)
{
    struct arena *arena = probe->call->arena;
    const char *source =
        text ? arena_printf(arena, "%s/probe%s", probe->dir, probe->suffix) : probe->source;
    struct strings rest =
        strings_from(arena, LIST(source, "-o", probe_product(probe),
                                 link || arguments_choose_output(&probe->flags) ? NULL : "-c"));
    *argv = (struct strings){0};
    strings_append(arena, argv, &probe->flags);
    strings_append(arena, argv, &rest);
    return !text || file_write(source, bytes_of(text), 0600, err);
}

static void release_plan(struct probe *probe)
{
    planner_release(&probe->planner);
    observer_release(&probe->observer);
}

bool probe_plan(struct probe *probe, struct error *err)
{
    if (!command_for(probe, probe->source ? NULL : "", false, &probe->call->command.argv, err))
        return false;
    /* The probe's other checks run the command as it was given. */
    struct call *call = probe->call;
    struct command given = call->command;
    bool planned = false;
    do {
        release_plan(probe);
        observer_start(&probe->observer, call);
        planner_start(&probe->planner, &probe->observer, &probe->daemon);
        planned = planning_run(&probe->planner, NULL, err);
    } while (!planned && err->detail == CAUSE_WRAPPER && wrapper_reveal(call, err));
    probe->compiler = call->command.program;
    call->command = given;
    if (planned)
        return true;
    struct bytes rest = probe->observer.complaint, line;
    while (bytes_next_line(&rest, &line))
        if (bytes_contain(line, "error") || bytes_contain(line, "fatal"))
            return DECLINE(err, CAUSE_COMPILE_ERROR, "%s: %.*s", err->message,
                           (int)strcspn(line.data, "\n"), line.data);
    return false;
}

bool probe_run(struct probe *probe, const char *program, const struct strings *argv,
               struct run *run, struct error *err)
{
    struct call *call = probe->call;
    struct command command = {program, *argv,
                              env_with(call->arena, &call->command.env, "LC_ALL", "C")};
    command.env = env_with(call->arena, &command.env, NESTED_VARIABLE, "1");
    struct runner runner = {.arena = call->arena, .cancel = &call->cancel, .method = OBSERVE_NONE};
    struct trace unused = {0};
    return run_command(&runner, &command, &(struct watch){.trace = &unused}, run, err);
}

bool probe_compile(struct probe *probe, const char *text, bool link, struct run *run,
                   struct error *err)
{
    struct strings argv;
    return command_for(probe, text, link, &argv, err) &&
           probe_run(probe, probe->call->command.program, &argv, run, err);
}

void probe_release(struct probe *probe)
{
    release_plan(probe);
    daemon_release(&probe->daemon);
    if (probe->dir)
        tree_remove(probe->dir);
}
