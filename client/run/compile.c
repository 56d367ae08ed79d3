#include "client/run/compile.h"

#include "client/base/cause.h"
#include "client/cache/direct.h"
#include "client/cache/manifest.h"
#include "client/cache/peaks.h"
#include "client/cache/verify.h"
#include "client/drivers/planning.h"
#include "client/remote/execute.h"
#include "client/remote/publish.h"
#include "client/run/cleanup.h"
#include "client/run/schedule.h"
#include "client/run/slots.h"

#include <malloc.h>
#include <sys/wait.h>

static bool check_daemon(const struct daemon *daemon, struct error *err)
{
    return !daemon->lost.code || DECLINE(err, CAUSE_NO_DAEMON, "%s", daemon->lost.message);
}

static bool check_observation(const struct observer *observer, struct error *err)
{
    return observer->runner.method != OBSERVE_NONE ||
           DECLINE(
               err, CAUSE_NO_OBSERVATION,
               "neither seccomp nor ptrace is available, so hits are served and nothing is stored");
}

/* Steps read texts of some megabytes, one after another. By default each gets fresh pages. */
static void reuse_memory(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

/* Its messages are the bare compiler's unless they may show a name that Cubby has chosen. */
static bool has_ended_driver(const struct plan *plan, const struct step_result *failed)
{
    if (!failed || !failed->step.traits.ends_driver || !WIFEXITED(failed->status) ||
        (WEXITSTATUS(failed->status) > 2 && WEXITSTATUS(failed->status) != 255) ||
        failed->printed.out.size || bytes_contain(failed->printed.err, plan->roots.scratch))
        return false;
    if (!failed->step.text)
        return true;
    EACH (file, &failed->step.text->unit.files)
        if (file->alias)
            return false;
    return true;
}

/* The call's status, if the steps have done all that the original command would; otherwise -1. That
 * holds for a plan's only step, and for one that ends its driver. */
static int final_status(const struct plan *plan, const struct step_results *results)
{
    const struct step_result *failed = step_results_first_failure(plan, results);
    if (has_ended_driver(plan, failed))
        return failed->status;
    const struct step_result *only = results->count == 1 ? results->items[0] : NULL;
    if (!only || !WIFEXITED(only->status) || WEXITSTATUS(only->status) != 1 ||
        plan->passes.count > step_compiles_sources(&only->step) || only->step.hooks.plan_started)
        return -1;
    if (only->step.traits.removes_on_failure)
        unlink(plan->output);
    return only->status;
}

static bool judge_failure(const struct plan *plan, struct compilation *done, struct error *err)
{
    if (err->code == ERR_CANCELLED)
        return false;
    /* The original command needs less room than the steps do, so it may yet succeed. */
    if (scratch_is_tight(plan->roots.scratch))
        return DECLINE(err, CAUSE_NO_ROOM,
                       "a step did not succeed, and every temporary folder is nearly full");
    if (err->code != ERR_FAILED)
        return false;
    done->status = final_status(plan, &done->results);
    return cause_give(err, CAUSE_COMPILE_ERROR);
}

static enum call_outcome outcome_of(const struct step_results *results)
{
    size_t hits = 0;
    EACH (result, results)
        hits += (*result)->outcome == STEP_HIT;
    return hits == results->count ? CALL_HIT : hits ? CALL_PARTIAL : CALL_MISS;
}

/* Runs the passes and then the steps. Fills in all but the verification. */
static bool run_plan(struct planner *planner, bool verifies, bool random_layout,
                     struct compilation *done, struct error *err)
{
    const struct plan plan = planner->plan; /* A wrapper in it adds to the planner's for a while. */
    AUTO(scanner) scanner = {0};
    struct executor executor = {&plan,
                                planner->observer,
                                planner->daemon,
                                .scanner = &scanner,
                                .planner = planner,
                                .verifies = verifies,
                                .random_layout = random_layout};
    if (!check_observation(planner->observer, err) ||
        !remote_prepare(planner, &executor.launcher, err))
        return false;

    struct observations observations = {0};
    reuse_memory();
    cleanup_start(planner);
    executor.slots = slots_open(plan.call);
    executor.peaks = peaks_find(planner->daemon, &plan);
    bool ran = schedule_passes(&executor, &observations, err) &&
               schedule_steps(&executor, &observations, &done->results, err);
    slots_close(executor.slots);
    cleanup_dismiss(planner->daemon->call);
    peaks_store(planner->daemon, &plan, executor.peaks, &done->results);
    done->printed = step_results_printed(&plan, &observations, &done->results);
    if (!ran)
        return judge_failure(&plan, done, err);

    done->inputs = inputs_of_steps(planner->observer, &plan, &observations, &done->results);
    done->output =
        output_of_steps(&plan, planner->daemon, &done->results, done->printed, &done->inputs);
    done->outcome = outcome_of(&done->results);
    done->found_by = done->outcome == CALL_HIT ? "steps" : NULL;
    return true;
}

static bool restore_manifest(struct observer *observer, struct lookup *manifest,
                             struct compilation *done)
{
    struct error problem = {0};
    if (!manifest_restore(manifest, &done->output, &problem))
        return false;
    done->inputs = inputs_of_manifest(observer, manifest->plan, &manifest->met);
    inputs_rule_out(&done->inputs, problem.code ? problem.message : NULL);
    done->printed = output_printed(&done->output);
    done->found_by = "manifest";
    return true;
}

static struct entry_log entries_of(const struct step_results *results,
                                   const struct lookup *manifest)
{
    struct entry_log log = {.verification.whole = manifest->expected};
    EACH (result, results)
        entry_log_append(manifest->plan->arena, &log, &(*result)->log);
    entry_log_append(manifest->plan->arena, &log, &manifest->log);
    return log;
}

bool compile(struct planner *planner, const struct replay_options *replay, struct compilation *done,
             struct error *err)
{
    struct daemon *daemon = planner->daemon;
    const struct plan *plan = &planner->plan;
    bool verifies = verify_is_due(&planner->call->settings);
    *done = (struct compilation){.status = -1};

    /* This very call has been made before, and nothing that it touched has changed. */
    struct output direct = {0};
    bool has_direct = direct_find(daemon, &direct);
    if (has_direct && !verifies && direct_restore(daemon, &direct)) {
        done->output = direct;
        done->printed = output_printed(&direct);
        done->found_by = "recall";
        return true;
    }

    /* Ask the compiler's driver what it would run, and take the toolchain's fingerprint. */
    if (!check_daemon(daemon, err) || !planning_run(planner, replay ? replay->roots : NULL, err))
        return false;

    /* Someone has carried out this plan on these files. Or else each step is found or run. */
    struct lookup manifest = manifest_lookup(plan, daemon, verifies);
    if (!restore_manifest(planner->observer, &manifest, done)) {
        if (!run_plan(planner, verifies, replay && replay->random_layout, done, err))
            return false;
        verify_name_varying(&manifest, &done->results);
        struct entry_log steps = entries_of(&done->results, &manifest);
        manifest_store(&manifest, &done->inputs, &steps, &done->output);
    }

    /* The next call like it is a direct hit, and other machines get the new entries. */
    struct entry_log entries = entries_of(&done->results, &manifest);
    direct_store(daemon, plan, &done->inputs, &entries, &done->output);
    publish_compile(planner, &done->inputs, &done->results, &entries);

    done->verification = entries.verification;
    if (verifies && has_direct)
        verify_direct(daemon, &direct, &done->output, &done->results, &done->verification);
    done->verified = verifies && (done->verification.differed || done->verification.whole ||
                                  done->verification.steps >= done->results.count);
    return true;
}
