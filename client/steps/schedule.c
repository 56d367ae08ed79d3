#include "client/steps/schedule.h"

#include "client/steps/pass.h"
#include "client/steps/step.h"

struct board {
    struct build *build;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct task) tasks;
    struct error failure;
};

struct task {
    struct board *board;
    struct pass *pass; /* One of these two. */
    struct step *step;
    pthread_t thread;
    bool threaded, done;
};

static bool is_ready(const struct task *task)
{
    if (!task->step)
        return true;
    /* A step may change its own inputs, but only after this. */
    EACH (input, &task->step->inputs)
        EACH (other, &task->board->tasks)
            if (other->step == (*input)->producer && !other->done)
                return false;
    return true;
}

static void *run_task(void *context)
{
    struct task *task = context;
    struct board *board = task->board;
    pthread_mutex_lock(&board->lock);
    while (!board->failure.code && !is_ready(task))
        pthread_cond_wait(&board->changed, &board->lock);
    bool wanted = !board->failure.code;
    pthread_mutex_unlock(&board->lock);

    struct error err = {ERR_IO, "unknown failure"};
    bool failed = wanted && !(task->step ? step_run(board->build, task->step, &err)
                                         : pass_run(board->build, task->pass, &err));

    pthread_mutex_lock(&board->lock);
    if (failed && !board->failure.code) {
        board->failure = err;
        cancel_give_up(&board->build->call->cancel);
    }
    task->done = true;
    pthread_cond_broadcast(&board->changed);
    pthread_mutex_unlock(&board->lock);
    return NULL;
}

/* Tasks are in the plan's order, so one that gets no thread can run here once the earlier ones
 * have. */
static bool run_board(struct board *board, struct error *err)
{
    EACH (task, &board->tasks) {
        bool last = task == board->tasks.items + board->tasks.count - 1;
        task->threaded = !last && pthread_create(&task->thread, NULL, run_task, task) == 0;
        if (!task->threaded)
            run_task(task);
    }
    EACH (task, &board->tasks)
        if (task->threaded)
            pthread_join(task->thread, NULL);
    cancel_resume(&board->build->call->cancel);
    return !board->failure.code || FAIL(err, board->failure.code, "%s", board->failure.message);
}

bool schedule_run(struct build *build, struct error *err)
{
    struct plan *plan = &build->plan;
    struct board passes = {.build = build}, steps = {.build = build};
    EACH (pass, &plan->passes)
        if (!(*pass)->deferred)
            PUSH(build->arena, &passes.tasks, (struct task){.board = &passes, .pass = *pass});
    EACH (step, &plan->steps)
        PUSH(build->arena, &steps.tasks, (struct task){.board = &steps, .step = *step});
    return run_board(&passes, err) && (!plan->preprocessed || plan->preprocessed(build, err)) &&
           run_board(&steps, err);
}
