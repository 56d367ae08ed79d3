#include "client/remote/execute.h"

#include "client/cache/result.h"
#include "client/drivers/driver.h"
#include "client/drivers/repeatable.h"
#include "client/remote/action.h"
#include "client/remote/launcher.h"
#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/launch.h"

#include <fcntl.h>
#include <string.h>

/* Each run can find files that the one before did not get far enough to look for. */
enum {
    MOST_RUNS = 4
};

bool remote_load_launcher(struct planner *planner, const struct tool **launcher, struct error *err)
{
    const char *self = process_self(planner->arena);
    struct tool *tool = NULL;
    bool loaded = !self || tool_load(planner, self, &planner->call->command.env, &tool, err);
    *launcher = tool;
    return loaded;
}

bool remote_prepare(struct planner *planner, const struct tool **launcher, struct error *err)
{
    const struct settings *settings = &planner->call->settings;
    return (settings->exec == EXEC_LOCAL && settings->require == REQUIRE_ANY) ||
           !settings->remote || remote_load_launcher(planner, launcher, err);
}

static struct bytes job_of(const struct plan *plan, const struct step *step)
{
    struct arena *arena = plan->arena;
    const struct roots *roots = &plan->roots;
    unsigned groups = VARIABLES_KNOWN & ~(step->driver_trace ? 0U : VARIABLES_DRIVER);
    struct strings variables = variables_select(arena, &step->command.env, groups);
    strings_push(arena, &variables, "TMPDIR=" SCRATCH_ALIAS "/tmp");
    strings_push(arena, &variables, arena_printf(arena, "PWD=%s", plan->call->pwd));

    struct command command = {.env = variables};
    EACH (argument, &step->command.argv)
        strings_push(arena, &command.argv, roots_alias_scratch(roots, *argument));

    Entry__Job job = ENTRY__JOB__INIT;
    job.fixed_addresses =
        step->traits.follows_layout && repeatable_command(plan, SCRATCH_ALIAS, &command);
    job.lstat_resolves = step_compiles_sources(step);
    job.version = LAUNCHER_VERSION;
    job.program = field_of_text(step->command.program);
    job.directory = field_of_text(plan->call->cwd);
    job.terminal = plan->call->terminal.present;
    job.columns = plan->call->terminal.columns;
    EACH (argument, &command.argv)
        MESSAGE_ADD(arena, &job, arguments, field_of_text(*argument));
    EACH (variable, &command.env)
        MESSAGE_ADD(arena, &job, variables, field_of_text(*variable));
    EACH (output, &step->outputs)
        if ((*output)->unwanted)
            MESSAGE_ADD(arena, &job, unwanted,
                        field_of_text(roots_alias_scratch(roots, (*output)->path)));
    if (step_compiles_sources(step))
        launcher_add_twins(&job, step->text->trace);
    return message_bytes(arena, &job.base);
}

static bool add_own_files(const struct plan *plan, const struct step *step, const struct tool *tool,
                          struct input_root *root, struct error *err)
{
    struct upload launcher = {.path = tool->path};
    if (!snapshot_digest(plan->snapshot, snapshot_see(plan->snapshot, launcher.path),
                         &launcher.digest))
        return FAIL(err, ERR_IO, "cannot read %s", launcher.path);
    input_root_put(root, "/" LAUNCHER_PROGRAM, launcher, true);
    input_root_put(root, "/" LAUNCHER_JOB, upload_of(job_of(plan, step)), false);
    for (const char *const *folder = LIST(SCRATCH_ALIAS "/tmp", "/proc", "/dev"); *folder; folder++)
        input_root_put_folder(root, *folder);
    /* A launcher that is not linked statically needs its libraries. */
    EACH (access, &tool->trace->accesses)
        if (!((*access)->how & ACCESS_EXECUTE) &&
            !input_root_mirror(root, (*access)->path, access_reads_file(*access), err))
            return false;
    return true;
}

static bool add_input(const struct plan *plan, const struct plan_file *file,
                      struct input_root *root, struct error *err)
{
    if (!plan_in_scratch(plan, file->path))
        return input_root_mirror(root, file->path, true, err);
    struct upload contents = {.path = file->path};
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !digest_of_fd(fd, &contents.digest, NULL))
        return FAIL_ERRNO(err, "cannot read %s", file->path);
    input_root_put(root, roots_alias_scratch(&plan->roots, file->path), contents, false);
    return true;
}

static bool fill_root(const struct lookup *lookup, const struct tool *launcher,
                      struct input_root *root, struct error *err)
{
    const struct plan *plan = lookup->plan;
    const struct step *step = lookup->step;
    bool ok = add_own_files(plan, step, launcher, root, err) &&
              input_root_mirror(root, plan->call->pwd, false, err);
    if (ok && step_compiles_sources(step))
        ok = input_root_mirror_trace(root, step->text->trace, err);
    ok = ok && (!step->driver_trace || input_root_mirror_trace(root, step->driver_trace, err));
    ok = ok && (!step->depfile ||
                input_root_mirror(root, path_dir(plan->arena, step->depfile), false, err));
    EACH (tool, &step->tools)
        ok = ok && input_root_mirror_trace(root, (*tool)->trace, err);
    EACH (input, &step->inputs)
        ok = ok && add_input(plan, *input, root, err);
    EACH (output, &step->outputs)
        ok = ok && (plan_in_scratch(plan, (*output)->path) ||
                    input_root_mirror(root, path_dir(plan->arena, (*output)->path), false, err));
    EACH (dependency, &lookup->met) {
        const char *path = dependency_path(plan, step, dependency);
        ok = ok && (!path || input_root_mirror(root, path, dependency->how & ACCESS_READ, err));
    }
    return ok;
}

static bool read_job_result(struct daemon *daemon, const Local__Execution *execution,
                            Entry__JobResult **job_result, struct error *err)
{
    AUTO(buf) packed = {0};
    Local__Blob *blob = action_output(execution, LAUNCHER_RESULT);
    struct bytes said = field_bytes(execution->error_text);
    struct bytes first = said;
    bytes_next_line(&said, &first);
    if (!blob)
        return FAIL(err, ERR_FAILED, "the worker could not run it: %.*s",
                    (int)(first.size ? first.size - 1 : 0), first.data);
    if (!daemon_read(daemon, blob, &packed, err) ||
        !(*job_result = message_unpack(daemon->call->arena, &entry__job_result__descriptor,
                                       buf_bytes(&packed), err)))
        return false;
    if ((*job_result)->version != LAUNCHER_VERSION)
        return FAIL(err, ERR_CORRUPT, "the worker's result is of another version");
    return !(*job_result)->doubt.len ||
           FAIL(err, ERR_UNSUPPORTED, "on the worker, %.*s", (int)(*job_result)->doubt.len,
                field_bytes((*job_result)->doubt).data);
}

static const char *local_path(const struct plan *plan, const Entry__JobResult__Access *access)
{
    const char *path = arena_copy(plan->arena, access->path.data, access->path.len),
               *below = path_below(path, SCRATCH_ALIAS);
    return below ? plan_scratch_path(plan, below) : path;
}

/* Repeats the worker's accesses here, and adds to the root whatever it sought that exists here. */
static bool add_accesses(const struct plan *plan, const struct step *step,
                         const Entry__JobResult *job_result, struct input_root *root,
                         struct trace *trace, struct error *err)
{
    struct expected expected = driver_expected_of_step(step);
    for (size_t i = 0; i < job_result->n_accesses; i++) {
        const char *path = local_path(plan, job_result->accesses[i]);
        const struct access *access =
            trace_add(trace, path, job_result->accesses[i]->how) ? trace_find(trace, path) : NULL;
        if (!access || !access_is_input(access) || plan_is_output(plan, step, path))
            continue;
        if ((access->how & (ACCESS_LIST | ACCESS_REMOVE)) && access->seen->type != FILE_ABSENT &&
            !access->ambient)
            return FAIL(err, ERR_UNSUPPORTED, "it lists or removes %s", path);
        if ((access->how & ACCESS_EXECUTE) && !expected.program(expected.context, path))
            return FAIL(err, ERR_UNSUPPORTED, "it starts %s", path);
        /* Locale data matters only to a step that has something to say. */
        bool matters = !access->ambient || job_result->out.len || job_result->err.len;
        if (matters && !input_root_mirror(root, path, access_reads_file(access), err))
            return false;
    }
    return true;
}

static bool take_outputs(const struct lookup *lookup, const Local__Execution *execution,
                         const Entry__JobResult *job_result, struct error *err)
{
    const struct plan *plan = lookup->plan;
    const struct step *step = lookup->step;
    struct result result = result_new(plan->arena);
    VEC(struct destination) destinations = {0};
    for (size_t i = 0; i < job_result->n_accesses; i++) {
        const Entry__JobResult__Access *access = job_result->accesses[i];
        const char *path = local_path(plan, access);
        if (!access->slot)
            continue;
        bool wanted = plan_is_output(plan, step, path) ||
                      (step->depfile && text_equal(path, path_tidy(plan->arena, step->depfile))) ||
                      (result_may_share_side_file(plan, path) && !(access->how & ACCESS_AMEND));
        if (!wanted)
            return FAIL(err, ERR_UNSUPPORTED, "it writes %s", path);
        Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
        output.executable = access->executable;
        result_add_output(plan->arena, &result, &output,
                          action_output(execution, arena_printf(plan->arena, LAUNCHER_OUTPUTS "/%u",
                                                                access->slot - 1)));
        PUSH(plan->arena, &destinations, (struct destination){.path = path});
    }
    size_t expected = 0;
    EACH (output, &step->outputs)
        expected += !(*output)->unwanted;
    if (destinations.count < expected)
        return FAIL(err, ERR_CORRUPT, "the worker did not send every output");
    return !destinations.count || result_restore(lookup->daemon, &result, destinations.items, err);
}

static bool accept_run(const struct lookup *lookup, const Local__Execution *execution,
                       const Entry__JobResult *job_result, struct step_result *result,
                       struct error *err)
{
    const struct plan *plan = lookup->plan;
    if (job_result->status)
        return FAIL(err, ERR_FAILED, "it failed on the worker");
    if (!take_outputs(lookup, execution, job_result, err))
        return false;
    /* Under `require`, the workers' own results are the only cache. */
    result->outcome = execution->cached && plan->call->settings.require ? STEP_HIT : STEP_REMOTE;
    ancestry_add(plan->arena, &result->ancestry, &execution->source, execution->source != NULL);
    result->peak_bytes = execution->peak_memory;
    result->repeatable = job_result->fixed_addresses;
    result->printed = (struct printed){field_bytes(job_result->out), field_bytes(job_result->err)};
    return !lookup->step->traits.follows_layout ||
           repeatable_tidy(plan->arena, lookup->step, SCRATCH_ALIAS, &result->printed, err);
}

bool remote_execute(const struct lookup *lookup, struct observer *observer,
                    const struct tool *launcher, uint64_t expected_memory,
                    struct step_result *result, struct trace **trace, struct error *err)
{
    const struct plan *plan = lookup->plan;
    const struct step *step = lookup->step;
    if (!launcher)
        return FAIL(err, ERR_UNAVAILABLE, "no remote is set");
    AUTO(input_root) root = input_root_new(plan, launcher);
    root.step = arena_printf(plan->arena, "%s %s", step->tool, step->arch);
    if (!fill_root(lookup, launcher, &root, err))
        return false;
    for (int runs = 0; runs < MOST_RUNS; runs++) {
        Local__Execution *execution = NULL;
        Entry__JobResult *job_result = NULL;
        size_t changes = root.changes;
        int64_t start = clock_steady_ms();
        *trace = observer_new_trace(observer);
        if (!action_run(lookup->daemon, &root, expected_memory, &execution, err) ||
            !read_job_result(lookup->daemon, execution, &job_result, err) ||
            !add_accesses(plan, step, job_result, &root, *trace, err))
            return false;
        result->cost_ms = (uint64_t)(clock_steady_ms() - start);
        if (root.changes == changes)
            return accept_run(lookup, execution, job_result, result, err);
    }
    return FAIL(err, ERR_LIMIT, "it keeps looking for files that were not sent");
}
