#include "client/run/speculation.h"

static void *run(void *context)
{
    struct speculation *self = context;
    self->ran = local_execute(self->executor, &self->slot, &self->result, &self->trace, &self->err);
    slot_release(&self->slot);
    return NULL;
}

void speculation_start(struct speculation *speculation, const struct executor *executor,
                       const struct step_result *result)
{
    *speculation = (struct speculation){
        .executor = executor, .slot = local_slot(executor, &result->step), .result = *result};
    speculation->slot.unwanted = &speculation->unwanted;
    speculation->started = slots_are_idle(executor->slots) &&
                           slot_try(executor->slots, &speculation->slot) &&
                           pthread_create(&speculation->thread, NULL, run, speculation) == 0;
    if (!speculation->started)
        slot_release(&speculation->slot);
}

static void join(struct speculation *speculation)
{
    if (speculation->started)
        pthread_join(speculation->thread, NULL);
    speculation->started = false;
}

void speculation_cancel(struct speculation *speculation)
{
    speculation->unwanted = true;
    join(speculation);
}

bool speculation_finish(struct speculation *speculation, struct step_result *result,
                        struct trace **trace, struct error *err)
{
    join(speculation);
    *result = speculation->result;
    *trace = speculation->trace;
    if (!speculation->ran)
        *err = speculation->err;
    return speculation->ran;
}
