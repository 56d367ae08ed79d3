#include "client/observe/observer.h"

#include "common/path.h"
#include "common/sync.h"

void observer_start(struct observer *observer, const struct call *call)
{
    *observer = (struct observer){
        .runner = {call->arena, &call->cancel, call->terminal, call->settings.observe},
        .snapshot = {.arena = call->arena},
        .call = call};
}

void observer_release(struct observer *observer)
{
    EACH (trace, &observer->traces)
        trace_release(*trace);
    snapshot_release(&observer->snapshot);
    processes_stop_adopting();
}

struct trace *observer_new_trace(struct observer *observer)
{
    struct trace *trace = NEW(observer->call->arena, struct trace);
    *trace = (struct trace){.snapshot = &observer->snapshot, .scratch = observer->scratch};
    HOLD(&observer->lock);
    PUSH(observer->call->arena, &observer->traces, trace);
    return trace;
}

struct command observer_command(const struct observer *observer, struct command command)
{
    struct arena *arena = observer->call->arena;
    command.env =
        env_with(arena, &command.env, "TMPDIR", path_join(arena, observer->scratch, "tmp"));
    command.env = env_with(arena, &command.env, NESTED_VARIABLE, observer->scratch);
    command.env = env_with(arena, &command.env, "CCACHE_DISABLE", "1");
    return command;
}

void observer_kill_tools(const struct observer *observer)
{
    process_kill_marked(
        arena_printf(observer->call->arena, NESTED_VARIABLE "=%s", observer->scratch));
}

bool observer_run_wrapper(struct observer *observer, const struct command *command,
                          struct interception *interception, struct monitor *monitor,
                          struct run *run, struct error *err)
{
    /* Files in the scratch folder are in no key, so a wrapper must not make its own there. */
    const struct call *call = observer->call;
    struct command own = *command;
    own.env = env_with(call->arena, &own.env, "TMPDIR", env_get(&call->command.env, "TMPDIR"));
    pthread_mutex_lock(&observer->lock);
    observer->missed_a_run = true;
    pthread_mutex_unlock(&observer->lock);
    if (run_wrapper(&observer->runner, interception ? &own : command, interception, monitor, run,
                    err))
        return true;
    observer_kill_tools(observer);
    return false;
}

void observer_note_failure(struct observer *observer, const struct run *run)
{
    HOLD(&observer->lock);
    if (run->status && !observer->complaint.size)
        observer->complaint = run->err.size ? run->err : run->out;
}
