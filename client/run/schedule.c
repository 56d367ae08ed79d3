#include "client/run/schedule.h"

#include "client/run/host_wrapper.h"
#include "client/run/pass.h"
#include "client/run/step.h"
#include "common/sync.h"

struct schedule {
    const struct plan *plan;
    const struct observations *observations;
    const struct step_results *results;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct task) tasks;
    const struct task *failed; /* The first in the plan's order, so far. */
    struct error failure;
    bool given_up;
};

struct task {
    struct schedule *schedule;
    struct executor executor;
    struct preprocessed *text; /* One of these two. */
    struct step_result *result;
    struct step_results started; /* By a wrapper. They take the place of `result`. */
    struct cutoff cutoff;
    pthread_t thread;
    bool threaded, done;
    atomic_bool unwanted;
};

static bool is_ready(const struct task *task)
{
    if (task->result)
        EACH (input, &task->result->planned->inputs)
            EACH (other, &task->schedule->tasks)
                if (other->result->planned == (*input)->producer && !other->done)
                    return false;
    return true;
}

static bool perform(struct task *task, struct error *err)
{
    const struct schedule *schedule = task->schedule;
    if (task->text)
        return pass_run(&task->executor, task->text, err);
    if (task->result->planned->hooks.plan_started)
        return host_wrapper_run(&task->executor, schedule->observations, schedule->results,
                                task->result, &task->started, err);
    return step_run(&task->executor, schedule->observations, schedule->results, &task->cutoff,
                    task->result, err);
}

/* The driver would have run the steps before the failed one. If they succeed here too, the failure
 * is the call's, and the original command need not run. */
static bool awaits_earlier_steps(const struct schedule *schedule)
{
    const struct task *failed = schedule->failed;
    if (schedule->failure.code != ERR_FAILED || !failed->result ||
        !failed->result->step.traits.ends_driver)
        return false;
    for (const struct task *task = schedule->tasks.items; task < failed; task++)
        if (!task->done)
            return true;
    return false;
}

/* Needs the lock. `failure` is NULL after a success. */
static void note_end(struct task *task, const struct error *failure)
{
    struct schedule *schedule = task->schedule;
    task->done = true;
    if (failure && !task->unwanted) {
        schedule->failed = task;
        schedule->failure = *failure;
    }
    if (!schedule->failed || schedule->given_up)
        return;
    schedule->given_up = !awaits_earlier_steps(schedule);
    EACH (other, &schedule->tasks)
        other->unwanted = schedule->given_up || other > schedule->failed;
    if (schedule->given_up)
        cancel_give_up(&schedule->plan->call->cancel);
}

static void *run_task(void *context)
{
    struct task *task = context;
    struct schedule *schedule = task->schedule;
    pthread_mutex_lock(&schedule->lock);
    while (!task->unwanted && !is_ready(task))
        pthread_cond_wait(&schedule->changed, &schedule->lock);
    bool wanted = !task->unwanted;
    pthread_mutex_unlock(&schedule->lock);

    struct error err = {ERR_IO, .message = "unknown failure"};
    task->executor.unwanted = &task->unwanted;
    bool succeeded = wanted && perform(task, &err);

    pthread_mutex_lock(&schedule->lock);
    note_end(task, succeeded ? NULL : &err);
    if (task->result)
        task->result->succeeded = succeeded;
    pthread_cond_broadcast(&schedule->changed);
    pthread_mutex_unlock(&schedule->lock);

    if (task->result && task->result->succeeded)
        cutoff_store(&task->executor, &task->cutoff, task->result);
    return NULL;
}

/* Tasks are in the plan's order, so one that gets no thread can run here once the earlier ones
 * have. */
static bool run_tasks(struct schedule *schedule, struct error *err)
{
    EACH (task, &schedule->tasks) {
        bool last = task == schedule->tasks.items + schedule->tasks.count - 1;
        task->threaded = !last && pthread_create(&task->thread, NULL, run_task, task) == 0;
        if (!task->threaded)
            run_task(task);
    }
    EACH (task, &schedule->tasks)
        if (task->threaded)
            pthread_join(task->thread, NULL);
    cancel_resume(&schedule->plan->call->cancel);
    if (schedule->failure.code)
        *err = schedule->failure;
    return !schedule->failure.code;
}

bool schedule_passes(const struct executor *executor, struct observations *observations,
                     struct error *err)
{
    const struct plan *plan = executor->plan;
    struct schedule schedule = {.plan = plan};
    EACH (pass, &plan->passes) {
        struct preprocessed *text = observations_add(plan->arena, observations, *pass);
        if (!(*pass)->generated)
            PUSH(plan->arena, &schedule.tasks, (struct task){&schedule, *executor, .text = text});
    }
    return run_tasks(&schedule, err) &&
           (!plan->after_passes || plan->after_passes(plan, observations, err));
}

bool schedule_steps(const struct executor *executor, const struct observations *observations,
                    struct step_results *results, struct error *err)
{
    const struct plan *plan = executor->plan;
    struct step_results planned = {0};
    struct schedule schedule = {plan, observations, .results = &planned};
    EACH (step, &plan->steps)
        PUSH(plan->arena, &schedule.tasks,
             (struct task){&schedule, *executor,
                           .result = step_results_add(plan->arena, &planned, *step)});
    bool ran = run_tasks(&schedule, err);
    EACH (task, &schedule.tasks) {
        if (!task->started.count)
            PUSH(plan->arena, results, task->result);
        EACH (result, &task->started)
            PUSH(plan->arena, results, *result);
    }
    return ran;
}
