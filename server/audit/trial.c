#include "server/audit/trial.h"

#include "common/text.h"
#include "server/result_id.h"

bool trial_open(struct trial *trial, struct error *err)
{
    return rebuild_run(trial->auditor, trial->space, trial->subject, &trial->arena, &trial->first,
                       err);
}

void trial_release(struct trial *trial)
{
    arena_release(&trial->arena);
}

static const struct rebuilt *second_opinion(struct trial *trial, const char *action)
{
    struct error err = {0};
    if (!trial->second_tried && !rebuild_run(trial->auditor, trial->space, trial->subject,
                                             &trial->arena, &trial->second, &err))
        trial->second.count = 0;
    trial->second_tried = true;
    return rebuild_find(&trial->second, action);
}

static struct judgement compare(struct trial *trial, const Cubby__Write *write)
{
    struct store *store = trial->space->store;
    const struct rebuilt *made = rebuild_find(&trial->first, write->action);
    if (made && results_agree(store, write, made->write))
        return (struct judgement){CONFIRMED, "a worker's rebuild gives the same result",
                                  .made = made};
    EACH (earlier, &trial->first)
        if (earlier->varies && (!made || earlier <= made))
            return (struct judgement){
                INCONCLUSIVE,
                .detail = "with these options the compiler gives other bytes at each run"};

    /* Where one step's result is left to chance, so are the keys of the steps after it. */
    const struct rebuilt *again = second_opinion(trial, write->action);
    bool steady = trial->second.count == trial->first.count;
    EACH (one, &trial->first) {
        const struct rebuilt *other = rebuild_find(&trial->second, one->write->action);
        if (!made || one == made)
            steady = steady && other && results_agree(store, one->write, other->write);
    }
    if (!trial->second.count || (made && !again))
        return (struct judgement){
            INCONCLUSIVE,
            .detail = "one rebuild differs from it, and a second one could not confirm that"};
    if (!steady)
        return (struct judgement){DIFFERS, "two rebuilds on a worker differ from each other too",
                                  made, .by_chance = true};
    if (!made)
        return (struct judgement){
            OTHER_KEY,
            .detail = arena_printf(&trial->arena,
                                   "the compile that %s filed with it does not lead to its key",
                                   write->writer)};
    return (struct judgement){
        DIFFERS,
        arena_printf(&trial->arena,
                     "two rebuilds on a worker agree with each other, and not with what %s wrote",
                     write->writer),
        .made = made};
}

/* Another compile's rebuild cannot convict a result that follows from its own inputs. */
static bool follows_from_own_inputs(struct trial *trial, const Cubby__Write *write)
{
    AUTO(arena) arena = {0};
    struct rebuild own = {0};
    struct error err = {0};
    const struct rebuilt *made =
        !text_equal(write->origin, trial->subject->origin) &&
                rebuild_run(trial->auditor, trial->space, write, &arena, &own, &err)
            ? rebuild_find(&own, write->action)
            : NULL;
    return made && results_agree(trial->space->store, write, made->write);
}

struct judgement trial_judge(struct trial *trial, const Cubby__Write *write)
{
    struct judgement judgement = compare(trial, write);
    if (judgement.outcome == DIFFERS && !judgement.by_chance &&
        (judgement.by_missed_input = follows_from_own_inputs(trial, write)))
        judgement.detail = MISSED_INPUT;
    return judgement;
}
