#include "client/compile.h"

#include "client/cache/verify.h"
#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/remote/execute.h"
#include "client/report/note.h"
#include "client/scratch.h"
#include "client/share/publish.h"
#include "client/steps/janitor.h"
#include "client/steps/schedule.h"
#include "common/text.h"

#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

static bool check_output(struct build *build, const char *path, struct error *err)
{
    return !path || result_can_replace(path) ||
           DECLINE(build, CAUSE_STREAM, err, "the output %s is not a plain file", path);
}

bool compile_screen(struct build *build, const struct command *command, const char **source,
                    struct error *err)
{
    struct strings words = arguments_expand(build, &command->argv);
    return arguments_screen(build, &words, &command->env, err) &&
           ((*source = arguments_source(&words)) ||
            DECLINE(build, CAUSE_COMPILE_ERROR, err,
                    "the command names no source file that exists"));
}

bool compile_plan(struct build *build, struct error *err)
{
    const struct command *command = &build->call->command;
    const char *source = NULL;
    if ((build->is_wrapper = !driver_for(build->arena, command->program)))
        return DECLINE(build, CAUSE_COMPILER, err, "%s is no compiler that Cubby knows",
                       command->argv.items[0]);
    return compile_screen(build, command, &source, err) && build_prepare(build, source, err) &&
           drivers_plan_call(build, err) && check_output(build, build->plan.output, err) &&
           check_output(build, build->plan.depfile, err) && fingerprint_take(build, err);
}

static bool check_daemon(struct build *build, struct error *err)
{
    return !build->daemon.lost.code ||
           DECLINE(build, CAUSE_NO_DAEMON, err, "%s", build->daemon.lost.message);
}

static bool check_observation(struct build *build, struct error *err)
{
    return build->runner.method != OBSERVE_NONE ||
           DECLINE(
               build, CAUSE_NO_OBSERVATION, err,
               "neither seccomp nor ptrace is available, so hits are served and nothing is stored");
}

/* The original command needs less room than the steps do, so it may yet succeed. */
static bool check_room(struct build *build, struct error *err)
{
    return !scratch_is_tight(build->scratch) ||
           DECLINE(build, CAUSE_NO_ROOM, err,
                   "a step did not succeed, and every temporary folder is nearly full");
}

/* A plan's only step has done all that the original command would, so its failure is the call's. */
static bool accept_failure(struct build *build)
{
    const struct step *step = build->plan.steps.items[0];
    build_decline(build, CAUSE_COMPILE_ERROR);
    if (build->plan.steps.count == 1 && WIFEXITED(step->status) && WEXITSTATUS(step->status) == 1 &&
        !text_matches(step->tool, LIST("cicc", "cudafe++")) &&
        build->plan.passes.count <= (step->pass && step->pass->shadow)) {
        build->finished = true;
        build->status = step->status;
        if (step->removes_on_failure)
            unlink(build->plan.output);
    }
    return false;
}

static enum outcome outcome_of(const struct plan *plan)
{
    size_t hits = 0;
    EACH (step, &plan->steps)
        hits += (*step)->outcome == STEP_HIT;
    return hits == plan->steps.count ? OUTCOME_HIT : hits ? OUTCOME_PARTIAL : OUTCOME_MISS;
}

/* Steps read texts of some megabytes, one after another. By default each gets fresh pages. */
static void reuse_memory(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

static bool run_steps(struct build *build, struct whole *whole, struct verdict *verdict,
                      struct error *err)
{
    if (!check_observation(build, err) || !remote_prepare(build, err))
        return false;
    reuse_memory();
    janitor_start(build);
    bool ran = schedule_run(build, err);
    janitor_dismiss(build->call);
    if (!ran)
        return err->code != ERR_CANCELLED && check_room(build, err) && err->code == ERR_FAILED &&
               accept_failure(build);
    manifest_record(build, whole);
    verdict->outcome = outcome_of(&build->plan);
    verdict->found_by = verdict->outcome == OUTCOME_HIT ? "steps" : NULL;
    return true;
}

bool compile(struct build *build, struct whole *whole, struct verdict *verdict, struct error *err)
{
    build->check.on = verify_is_due(&build->call->settings);
    if (recall_find(build, whole)) {
        verdict->found_by = "recall";
        return true;
    }
    if (!check_daemon(build, err) || !compile_plan(build, err))
        return false;
    if (manifest_find(build, whole))
        verdict->found_by = "manifest";
    else if (!run_steps(build, whole, verdict, err))
        return false;
    recall_record(build, whole);
    publish_compile(build);
    if (!build->check.on || !verify_conclude(build, whole, verdict))
        note_explain(build, verdict);
    return true;
}
