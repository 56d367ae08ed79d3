#include "client/run/schedule.h"

#include "client/run/host_wrapper.h"
#include "client/run/pass.h"
#include "client/run/step.h"
#include "common/sync.h"

struct schedule {
    const struct executor *executor;
    const struct observations *observations;
    const struct step_results *results;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct task) tasks;
    struct error failure;
};

struct task {
    struct schedule *schedule;
    struct preprocessed *text; /* One of these two. */
    struct step_result *result;
    struct step_results started; /* By a wrapper. They take the place of `result`. */
    struct cutoff cutoff;
    pthread_t thread;
    bool threaded, done;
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
        return pass_run(schedule->executor, task->text, err);
    if (task->result->planned->hooks.plan_started)
        return host_wrapper_run(schedule->executor, schedule->observations, schedule->results,
                                task->result, &task->started, err);
    return step_run(schedule->executor, schedule->observations, schedule->results, &task->cutoff,
                    task->result, err);
}

static void *run_task(void *context)
{
    struct task *task = context;
    struct schedule *schedule = task->schedule;
    pthread_mutex_lock(&schedule->lock);
    while (!schedule->failure.code && !is_ready(task))
        pthread_cond_wait(&schedule->changed, &schedule->lock);
    bool wanted = !schedule->failure.code;
    pthread_mutex_unlock(&schedule->lock);

    struct error err = {ERR_IO, .message = "unknown failure"};
    bool failed = wanted && !perform(task, &err);

    pthread_mutex_lock(&schedule->lock);
    if (failed && !schedule->failure.code) {
        schedule->failure = err;
        cancel_give_up(&schedule->executor->plan->call->cancel);
    }
    task->done = true;
    if (task->result)
        task->result->succeeded = wanted && !failed;
    pthread_cond_broadcast(&schedule->changed);
    pthread_mutex_unlock(&schedule->lock);

    if (task->result && task->result->succeeded)
        cutoff_store(schedule->executor, &task->cutoff, task->result);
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
    cancel_resume(&schedule->executor->plan->call->cancel);
    if (schedule->failure.code)
        *err = schedule->failure;
    return !schedule->failure.code;
}

bool schedule_passes(const struct executor *executor, struct observations *observations,
                     struct error *err)
{
    const struct plan *plan = executor->plan;
    struct schedule schedule = {.executor = executor};
    EACH (pass, &plan->passes) {
        struct preprocessed *text = observations_add(plan->arena, observations, *pass);
        if (!(*pass)->generated)
            PUSH(plan->arena, &schedule.tasks, (struct task){&schedule, .text = text});
    }
    return run_tasks(&schedule, err) &&
           (!plan->after_passes || plan->after_passes(plan, observations, err));
}

bool schedule_steps(const struct executor *executor, const struct observations *observations,
                    struct step_results *results, struct error *err)
{
    const struct plan *plan = executor->plan;
    struct step_results planned = {0};
    struct schedule schedule = {executor, observations, .results = &planned};
    EACH (step, &plan->steps)
        PUSH(plan->arena, &schedule.tasks,
             (struct task){&schedule, .result = step_results_add(plan->arena, &planned, *step)});
    bool ran = run_tasks(&schedule, err);
    EACH (task, &schedule.tasks) {
        if (!task->started.count)
            PUSH(plan->arena, results, task->result);
        EACH (result, &task->started)
            PUSH(plan->arena, results, *result);
    }
    return ran;
}
