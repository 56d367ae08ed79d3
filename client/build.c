#include "client/build.h"

#include "client/cache/memo.h"
#include "client/drivers/driver.h"
#include "client/scratch.h"
#include "client/steps/slots.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/sync.h"

#include <sys/stat.h>

void build_start(struct build *build, struct call *call)
{
    *build = (struct build){
        .call = call,
        .arena = call->arena,
        .daemon = {.call = call, .may_start = true},
        .scratch_lock = -1,
        .snapshot = {.arena = call->arena},
        .runner = {call->arena, &call->cancel, call->terminal, call->settings.observe},
    };
    memo_serve_digests(&build->snapshot, &build->daemon);
}

static bool make_scratch(struct build *build, struct error *err)
{
    return scratch_make(build->call, &build->scratch, &build->scratch_lock, err) &&
           (mkdir(build_temporary_dir(build), 0700) == 0 ||
            FAIL_ERRNO(err, "cannot write to %s", build->scratch));
}

bool build_prepare(struct build *build, const char *source, struct error *err)
{
    if (!make_scratch(build, err)) {
        build_decline(build, CAUSE_NO_ROOM);
        return false;
    }
    if (build->known_places) {
        build->places = *build->known_places;
        build->places.source = source;
        build->places.scratch = build->scratch;
    } else {
        places_find(&build->places, build->call, source, build->scratch);
    }
    build->planning = build_new_trace(build);
    build->inputs = build_new_trace(build);
    build->slots = slots_open(build->call);
    return true;
}

void build_release(struct build *build)
{
    if (build->scratch)
        scratch_remove(build->scratch, &build->scratch_lock);
    if (build->slots)
        slots_close(build->slots);
    EACH (trace, &build->traces)
        trace_release(*trace);
    table_release(&build->tools);
    table_release(&build->scanned);
    snapshot_release(&build->snapshot);
    daemon_release(&build->daemon);
}

struct trace *build_new_trace(struct build *build)
{
    struct trace *trace = NEW(build->arena, struct trace);
    *trace = (struct trace){.snapshot = &build->snapshot, .scratch = build->scratch};
    HOLD(&build->lock);
    PUSH(build->arena, &build->traces, trace);
    return trace;
}

const char *build_scratch_path(const struct build *build, const char *name)
{
    return path_join(build->arena, build->scratch, name);
}

const char *build_temporary_dir(const struct build *build)
{
    return build_scratch_path(build, "tmp");
}

bool build_in_scratch(const struct build *build, const char *path)
{
    return path_below(path, build->scratch) != NULL;
}

struct command build_command(const struct build *build, struct command command)
{
    command.env = env_with(build->arena, &command.env, "TMPDIR", build_temporary_dir(build));
    command.env = env_with(build->arena, &command.env, NESTED_VARIABLE, build->scratch);
    command.env = env_with(build->arena, &command.env, "CCACHE_DISABLE", "1");
    return command;
}

void build_kill_tools(const struct build *build)
{
    process_kill_marked(arena_printf(build->arena, NESTED_VARIABLE "=%s", build->scratch));
}

bool build_run_wrapper(struct build *build, const struct command *command,
                       struct interception *interception, struct run *run, struct error *err)
{
    /* Files in the scratch folder are in no key, so a wrapper must not make its own there. */
    struct command own = *command;
    own.env =
        env_with(build->arena, &own.env, "TMPDIR", env_get(&build->call->command.env, "TMPDIR"));
    pthread_mutex_lock(&build->lock);
    build->unobserved = true;
    pthread_mutex_unlock(&build->lock);
    if (run_wrapper(&build->runner, interception ? &own : command, interception, run, err))
        return true;
    build_kill_tools(build);
    return false;
}

bool build_ask(struct build *build, const struct command *command, struct run *run,
               struct trace **trace, struct error *err)
{
    const struct driver *driver = driver_for(build->arena, command->program);
    struct watch watch = {
        .trace = build_new_trace(build), .links = true, .expected = driver_expected(driver)};
    if (!run_command(&build->runner, command, &watch, run, err)) {
        if (!watch.unexpected)
            return false;
        /* What the plan leaves out would be skipped, so such a driver is run as a wrapper. */
        if (!driver || !driver->plans_wrappers) {
            build->is_wrapper = !build->plan.passes.count;
            return DECLINE(build, CAUSE_COMPILER, err, "%s starts %s", command->program,
                           watch.unexpected);
        }
        build->plan_again = true;
        if (!build_run_wrapper(build, command, NULL, run, err))
            return false;
    }
    trace_merge(build->planning, watch.trace);
    *trace = watch.trace;
    build_note_failure(build, run);
    return true;
}

void build_need(struct build *build, struct need need)
{
    HOLD(&build->lock);
    needs_add(build->arena, &build->needs, need);
}

void build_need_location_if(struct build *build, struct bytes text)
{
    if (places_appear(&build->places, text))
        build_need(build, (struct need){.kind = NEED_LOCATION});
}

void build_unstorable(struct build *build, const char *why)
{
    HOLD(&build->lock);
    if (!build->unstorable)
        build->unstorable = arena_strdup(build->arena, why);
}

void build_note_failure(struct build *build, const struct run *run)
{
    HOLD(&build->lock);
    if (run->status && !build->complaint.size)
        build->complaint = run->err.size ? run->err : run->out;
}

void build_decline(struct build *build, enum cause cause)
{
    HOLD(&build->lock);
    if (!build->declined)
        build->declined = cause;
}
