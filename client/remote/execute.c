#include "client/remote/execute.h"

#include "client/cache/result.h"
#include "client/drivers/driver.h"
#include "client/keys/environment.h"
#include "client/keys/tool.h"
#include "client/observe/noise.h"
#include "client/remote/action.h"
#include "client/remote/launcher.h"
#include "client/steps/effects.h"
#include "client/steps/repeatable.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>

/* Each run can find files that the one before did not get far enough to look for. */
enum {
    MOST_RUNS = 4
};

bool remote_load_launcher(struct build *build, struct error *err)
{
    const char *self = process_self(build->arena);
    return build->launcher || !self ||
           tool_load(build, self, &build->call->command.env, &build->launcher, err);
}

bool remote_prepare(struct build *build, struct error *err)
{
    const struct settings *settings = &build->call->settings;
    return (settings->exec == EXEC_LOCAL && settings->require == REQUIRE_ANY) ||
           !settings->remote || remote_load_launcher(build, err);
}

static struct bytes job_of(struct build *build, const struct step *step)
{
    struct arena *arena = build->arena;
    const struct places *places = &build->places;
    unsigned groups = VARIABLES_KNOWN & ~(step->driver_trace ? 0U : VARIABLES_DRIVER);
    struct strings variables = environment_select(arena, &step->command.env, groups);
    strings_push(arena, &variables, "TMPDIR=" SCRATCH_ALIAS "/tmp");
    strings_push(arena, &variables, arena_printf(arena, "PWD=%s", build->call->pwd));

    struct command command = {.env = variables};
    EACH (argument, &step->command.argv)
        strings_push(arena, &command.argv, places_alias_scratch(places, *argument));

    Entry__Job job = ENTRY__JOB__INIT;
    job.fixed_addresses =
        step->follows_layout && repeatable_command(build, SCRATCH_ALIAS, &command);
    job.version = LAUNCHER_VERSION;
    job.program = field_of_text(step->command.program);
    job.directory = field_of_text(build->call->cwd);
    job.terminal = build->call->terminal.present;
    job.columns = build->call->terminal.columns;
    EACH (argument, &command.argv)
        MESSAGE_ADD(arena, &job, arguments, field_of_text(*argument));
    EACH (variable, &command.env)
        MESSAGE_ADD(arena, &job, variables, field_of_text(*variable));
    EACH (output, &step->outputs)
        if ((*output)->unwanted)
            MESSAGE_ADD(arena, &job, unwanted,
                        field_of_text(places_alias_scratch(places, (*output)->path)));
    if (step->pass && step->pass->shadow)
        launcher_add_twins(&job, step->pass->trace);
    return message_bytes(arena, &job.base);
}

static bool add_own_files(struct build *build, const struct step *step, struct input_root *root,
                          struct error *err)
{
    struct upload launcher = {.path = build->launcher->path};
    if (!snapshot_digest(&build->snapshot, snapshot_see(&build->snapshot, launcher.path),
                         &launcher.digest))
        return FAIL(err, ERR_IO, "cannot read %s", launcher.path);
    input_root_put(root, "/" LAUNCHER_PROGRAM, launcher, true);
    input_root_put(root, "/" LAUNCHER_JOB, upload_of(job_of(build, step)), false);
    for (const char *const *folder = LIST(SCRATCH_ALIAS "/tmp", "/proc", "/dev"); *folder; folder++)
        input_root_put_folder(root, *folder);
    /* A launcher that is not linked statically needs its libraries. */
    EACH (access, &build->launcher->trace->accesses)
        if (!((*access)->how & ACCESS_EXECUTE) &&
            !input_root_mirror(root, (*access)->path, access_reads_file(*access), err))
            return false;
    return true;
}

static bool add_input(struct build *build, const struct plan_file *file, struct input_root *root,
                      struct error *err)
{
    if (!build_in_scratch(build, file->path))
        return input_root_mirror(root, file->path, true, err);
    struct upload contents = {.path = file->path};
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !digest_of_fd(fd, &contents.digest, NULL))
        return FAIL_ERRNO(err, "cannot read %s", file->path);
    input_root_put(root, places_alias_scratch(&build->places, file->path), contents, false);
    return true;
}

static bool fill_root(struct build *build, const struct step *step, const struct needs *known,
                      struct input_root *root, struct error *err)
{
    bool ok = add_own_files(build, step, root, err) &&
              input_root_mirror(root, build->call->pwd, false, err);
    if (ok && step->pass && step->pass->shadow)
        ok = input_root_mirror_trace(root, step->pass->trace, err);
    ok = ok && (!step->driver_trace || input_root_mirror_trace(root, step->driver_trace, err));
    ok = ok && (!step->depfile ||
                input_root_mirror(root, path_dir(build->arena, step->depfile), false, err));
    EACH (tool, &step->tools)
        ok = ok && input_root_mirror_trace(root, (*tool)->trace, err);
    EACH (input, &step->inputs)
        ok = ok && add_input(build, *input, root, err);
    EACH (output, &step->outputs)
        ok = ok && (build_in_scratch(build, (*output)->path) ||
                    input_root_mirror(root, path_dir(build->arena, (*output)->path), false, err));
    EACH (need, known) {
        const char *path = need_path(build, step, need);
        ok = ok && (!path || input_root_mirror(root, path, need->how & ACCESS_READ, err));
    }
    return ok;
}

static bool read_report(struct build *build, const Local__Execution *execution,
                        Entry__Report **report, struct error *err)
{
    AUTO(buf) packed = {0};
    Local__Blob *blob = action_output(execution, LAUNCHER_REPORT);
    struct bytes said = field_bytes(execution->error_text);
    struct bytes first = said;
    bytes_next_line(&said, &first);
    if (!blob)
        return FAIL(err, ERR_FAILED, "the worker could not run it: %.*s",
                    (int)(first.size ? first.size - 1 : 0), first.data);
    if (!daemon_read(&build->daemon, blob, &packed, err) ||
        !(*report =
              message_unpack(build->arena, &entry__report__descriptor, buf_bytes(&packed), err)))
        return false;
    if ((*report)->version != LAUNCHER_VERSION)
        return FAIL(err, ERR_CORRUPT, "the worker's report is of another version");
    return !(*report)->doubt.len ||
           FAIL(err, ERR_UNSUPPORTED, "on the worker, %.*s", (int)(*report)->doubt.len,
                field_bytes((*report)->doubt).data);
}

static const char *local_path(struct build *build, const Entry__Report__Access *access)
{
    const char *path = arena_copy(build->arena, access->path.data, access->path.len),
               *below = path_below(path, SCRATCH_ALIAS);
    return below ? build_scratch_path(build, below) : path;
}

/* Replays the worker's accesses here, and adds to the root whatever it sought that exists here. */
static bool replay(struct build *build, const struct step *step, const Entry__Report *report,
                   struct input_root *root, struct trace *trace, struct error *err)
{
    struct expected expected = driver_expected_of_step(step);
    for (size_t i = 0; i < report->n_accesses; i++) {
        const char *path = local_path(build, report->accesses[i]);
        const struct access *access =
            trace_add(trace, path, report->accesses[i]->how) ? trace_find(trace, path) : NULL;
        if (!access || !access_is_input(access) || effects_is_output(build, step, path))
            continue;
        if ((access->how & (ACCESS_LIST | ACCESS_REMOVE)) && access->seen->type != FILE_ABSENT &&
            !access->ambient)
            return FAIL(err, ERR_UNSUPPORTED, "it lists or removes %s", path);
        if ((access->how & ACCESS_EXECUTE) && !expected.program(expected.context, path))
            return FAIL(err, ERR_UNSUPPORTED, "it starts %s", path);
        /* Locale data matters only to a step that has something to say. */
        bool matters = !access->ambient || report->out.len || report->err.len;
        if (matters && !input_root_mirror(root, path, access_reads_file(access), err))
            return false;
    }
    return true;
}

static bool take_outputs(struct build *build, const struct step *step,
                         const Local__Execution *execution, const Entry__Report *report,
                         struct error *err)
{
    struct result result = result_new(build->arena);
    VEC(struct destination) destinations = {0};
    for (size_t i = 0; i < report->n_accesses; i++) {
        const Entry__Report__Access *access = report->accesses[i];
        const char *path = local_path(build, access);
        if (!access->slot)
            continue;
        bool wanted = effects_is_output(build, step, path) ||
                      (step->depfile && text_equal(path, path_tidy(build->arena, step->depfile))) ||
                      (result_may_share_side_file(build, path) && !(access->how & ACCESS_AMEND));
        if (!wanted)
            return FAIL(err, ERR_UNSUPPORTED, "it writes %s", path);
        Entry__Result__Output output = ENTRY__RESULT__OUTPUT__INIT;
        output.executable = access->executable;
        result_add_output(
            build->arena, &result, &output,
            action_output(execution,
                          arena_printf(build->arena, LAUNCHER_OUTPUTS "/%u", access->slot - 1)));
        PUSH(build->arena, &destinations, (struct destination){.path = path});
    }
    size_t expected = 0;
    EACH (output, &step->outputs)
        expected += !(*output)->unwanted;
    if (destinations.count < expected)
        return FAIL(err, ERR_CORRUPT, "the worker did not send every output");
    return !destinations.count || result_restore(&build->daemon, &result, destinations.items, err);
}

static bool accept_run(struct build *build, struct step *step, const Local__Execution *execution,
                       const Entry__Report *report, struct error *err)
{
    if (report->status)
        return FAIL(err, ERR_FAILED, "it failed on the worker");
    if (!take_outputs(build, step, execution, report, err))
        return false;
    /* Under `require`, the workers' own results are the only cache. */
    step->outcome = execution->cached && build->call->settings.require ? STEP_HIT : STEP_REMOTE;
    ancestry_add(build->arena, &step->ancestry, &execution->source, execution->source != NULL);
    step->repeatable = report->fixed_addresses;
    step->printed = (struct printed){field_bytes(report->out), field_bytes(report->err)};
    return true;
}

/* The toolchain is its programs and libraries, and whatever else lies in the system's folders or in
 * a part of the fingerprint. */
static bool is_toolchain(const void *context, const char *path)
{
    const struct build *build = context;
    if (path_classify(path) == PATH_AMBIENT ||
        (build->launcher && trace_find(build->launcher->trace, path)))
        return false;
    EACH (step, &build->plan.steps)
        if (tools_include(*step, path))
            return true;
    const char *absolute = places_absolute(&build->places, path);
    EACH (part, &build->fingerprint.parts)
        EACH (member, &part->members) {
            /* A tool's headers lie beside its bin/ folder. */
            const char *home = places_absolute(&build->places, member->path),
                       *bin = strstr(home, "/bin/");
            if (path_below(absolute, bin && bin > home
                                         ? arena_copy(build->arena, home, (size_t)(bin - home))
                                         : home) &&
                !places_appear(&build->places, bytes_of(absolute)))
                return true;
        }
    return !places_movable(&build->places, absolute);
}

const char *remote_unit_name(const struct build *build)
{
    return build->plan.output ? places_unit_name(&build->places, build->plan.output, true)
                              : places_source_name(&build->places);
}

void remote_start_root(struct build *build, struct input_root *root)
{
    input_root_start(root, &build->snapshot, build->call->cwd);
    root->withholds = build->call->settings.ship_toolchain ? NULL : is_toolchain;
    root->context = build;
    root->places = &build->places;
    root->unit = remote_unit_name(build);
    root->step = "";
}

bool remote_execute(struct build *build, struct step *step, const struct needs *known,
                    struct trace **trace, struct error *err)
{
    if (!build->launcher)
        return FAIL(err, ERR_UNAVAILABLE, "no remote is set");
    AUTO(input_root) root = {0};
    remote_start_root(build, &root);
    root.step = arena_printf(build->arena, "%s %s", step->tool, step->arch);
    if (!fill_root(build, step, known, &root, err))
        return false;
    for (int runs = 0; runs < MOST_RUNS; runs++) {
        Local__Execution *execution = NULL;
        Entry__Report *report = NULL;
        size_t changes = root.changes;
        int64_t start = clock_steady_ms();
        *trace = build_new_trace(build);
        if (!action_run(&build->daemon, &root, &execution, err) ||
            !read_report(build, execution, &report, err) ||
            !replay(build, step, report, &root, *trace, err))
            return false;
        step->cost_ms = (uint64_t)(clock_steady_ms() - start);
        if (root.changes == changes)
            return accept_run(build, step, execution, report, err);
    }
    return FAIL(err, ERR_LIMIT, "it keeps looking for files that were not sent");
}
