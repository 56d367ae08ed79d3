#include "server/audit/judge.h"

#include "common/text.h"
#include "server/diff/results.h"
#include "server/trust/result_set.h"

#define SAME_RESULT "a worker's rebuild gives the same result"
#define SAME_PROGRAM                                                                               \
    "a worker's rebuild gives the same PTX but for the numbers of registers and the grouping of "  \
    "loads"

bool judge_open(struct judge *judge, struct error *err)
{
    return rebuild_run(judge->auditor, judge->trust, judge->subject, NULL, &judge->arena,
                       &judge->first, err);
}

void judge_release(struct judge *judge)
{
    arena_release(&judge->arena);
}

/* A further rebuild, made once for each guidance and number. It is empty if it failed. */
static const struct rebuild *rebuild_again(struct judge *judge, const struct guidance *guidance,
                                           unsigned number)
{
    struct arena *arena = &judge->arena;
    const char *name = arena_printf(arena, "%u %d", number, guidance->random_layout);
    EACH (given, &guidance->given)
        name = arena_printf(arena, "%s %s", name, given->write->id);
    EACH (known, &judge->later)
        if (text_equal(known->name, name))
            return known->rebuild;
    struct rebuild *rebuild = NEW(arena, struct rebuild);
    struct error err = {0};
    if (!rebuild_run(judge->auditor, judge->trust, judge->subject, guidance, arena, rebuild, &err))
        rebuild->count = 0;
    PUSH(arena, &judge->later, (struct later_rebuild){name, rebuild});
    return rebuild;
}

/* Another compile's rebuild cannot convict a result that follows from its own inputs. */
static bool follows_from_own_inputs(struct judge *judge, const Cubby__Write *write,
                                    const struct guidance *guidance)
{
    AUTO(arena) arena = {0};
    struct rebuild own = {0};
    struct error err = {0};
    const struct rebuilt *made =
        !text_equal(write->origin, judge->subject->origin) &&
                rebuild_run(judge->auditor, judge->trust, write, guidance, &arena, &own, &err)
            ? rebuild_find(&own, write->action)
            : NULL;
    return made && results_are_alike(judge->trust->ns->store, write, made->write);
}

static struct judgement unconfirmed(void)
{
    return (struct judgement){
        AUDIT_INCONCLUSIVE,
        .detail = "one rebuild differs from it, and a second one could not confirm that"};
}

static struct judgement contradicted(struct judge *judge, const Cubby__Write *write,
                                     const struct rebuilt *made, const struct guidance *guidance,
                                     const char *agreeing)
{
    if (follows_from_own_inputs(judge, write, guidance))
        return (struct judgement){AUDIT_DIFFERS, MISSED_INPUT, made,
                                  .verdict = VERDICT_MISSED_INPUT};
    return (struct judgement){AUDIT_DIFFERS,
                              arena_printf(&judge->arena,
                                           "%s with each other, and not with what %s wrote",
                                           agreeing, write->writer),
                              made, .verdict = VERDICT_TAMPERING};
}

static bool matches(struct judge *judge, const Cubby__Write *write, const struct rebuilt *made,
                    struct judgement *judgement)
{
    struct store *store = judge->trust->ns->store;
    *judgement = (struct judgement){AUDIT_CONFIRMED, SAME_RESULT, .made = made};
    if (made && results_agree(store, write, made->write))
        return true;
    judgement->detail = SAME_PROGRAM;
    return made && results_are_alike(store, write, made->write);
}

/* For a step whose result follows its memory layout. What its writer claims plays no part. */
static struct judgement judge_varying(struct judge *judge, const Cubby__Write *write,
                                      const struct rebuilt *made)
{
    struct judgement judgement;
    const Cubby__Write *forms[1 + RANDOM_REBUILDS] = {made->write};
    if (matches(judge, write, made, &judgement))
        return judgement;
    if (!result_is_whole(judge->trust->ns->store, write))
        return (struct judgement){AUDIT_INCONCLUSIVE,
                                  .detail = "its files are no longer in the store"};
    for (unsigned i = 1; i < COUNT(forms); i++) {
        const struct rebuilt *again = rebuild_find(
            rebuild_again(judge, &(struct guidance){.random_layout = true}, i), write->action);
        if (!again)
            return unconfirmed();
        if (matches(judge, write, again, &judgement)) {
            judgement.varies = true;
            return judgement;
        }
        forms[i] = again->write;
    }
    if (result_stands_apart(judge->trust->ns->store, write, forms, COUNT(forms)))
        return contradicted(judge, write, made, NULL,
                            "in a kernel or another part, rebuilds at four memory layouts agree");
    if (follows_from_own_inputs(judge, write, NULL))
        return (struct judgement){AUDIT_CONFIRMED, SAME_RESULT, made, .varies = true};
    return (struct judgement){AUDIT_INCONCLUSIVE,
                              "it differs from the rebuilds only where they differ from each "
                              "other; a rebuild takes its place",
                              made, .unproven = true};
}

/* The result of that step which `write` says it was built from. */
static const Cubby__Write *parent_for(struct judge *judge, const Cubby__Write *write,
                                      const struct rebuilt *step, bool *forgotten)
{
    bool unknown = false;
    for (size_t i = 0; i < write->n_parents; i++) {
        const Cubby__Event *parent = write_of_id(judge->trust, write->parents[i], &judge->arena);
        if (parent && text_equal(parent->write->action, step->write->action))
            return parent->write;
        unknown |= !parent;
    }
    *forgotten |= unknown;
    return NULL;
}

/* What follows a varying step is exact once that step's result is given. It is the one that the
 * writer used, if that is confirmed itself, and otherwise the first rebuild's. */
struct premises {
    struct guidance guidance;
    bool is_writers, forgotten, unproven;
};

static struct premises premises_of(struct judge *judge, const Cubby__Write *write)
{
    struct premises premises = {0};
    EACH (step, &judge->first) {
        if (!*step->write->repeatable)
            continue;
        struct given given = {step->key, step->write};
        const Cubby__Write *used = parent_for(judge, write, step, &premises.forgotten);
        if (used && !text_equal(used->id, step->write->id)) {
            struct judgement judgement = judge_varying(judge, used, step);
            premises.is_writers |= judgement.outcome == AUDIT_CONFIRMED;
            premises.unproven |= judgement.unproven;
            premises.forgotten |= judgement.outcome == AUDIT_INCONCLUSIVE;
            given.write = judgement.outcome == AUDIT_CONFIRMED ? used : given.write;
        }
        PUSH(&judge->arena, &premises.guidance.given, given);
    }
    return premises;
}

/* Where one step's result is nondeterministic, so are the keys of the steps after it. */
static bool is_steady(struct store *store, const struct rebuild *first,
                      const struct rebuild *second, const struct rebuilt *made)
{
    size_t count = 0;
    bool steady = true;
    EACH (one, first) {
        const struct rebuilt *other = rebuild_find(second, one->write->action);
        if (*one->write->repeatable)
            continue;
        count++;
        if (!made || one == made)
            steady = steady && other && results_agree(store, one->write, other->write);
    }
    return steady && count == second->count;
}

static struct judgement judge_exact(struct judge *judge, const Cubby__Write *write,
                                    const struct rebuild *first, const struct guidance *guidance)
{
    struct judgement judgement;
    const struct rebuilt *made = rebuild_find(first, write->action);
    if (matches(judge, write, made, &judgement))
        return judgement;
    EACH (earlier, first)
        if (earlier->varies && (!made || earlier <= made))
            return (struct judgement){
                AUDIT_INCONCLUSIVE,
                .detail = "with these options the compiler gives other bytes at each run"};

    const struct rebuild *second = rebuild_again(judge, guidance, 2);
    if (!first->count || !second->count || (made && !rebuild_find(second, write->action)))
        return unconfirmed();
    if (!is_steady(judge->trust->ns->store, first, second, made))
        return (struct judgement){AUDIT_DIFFERS,
                                  "two rebuilds on a worker differ from each other too", made,
                                  .verdict = VERDICT_NONDETERMINISTIC};
    if (made)
        return contradicted(judge, write, made, guidance, "two rebuilds on a worker agree");
    return (struct judgement){
        AUDIT_OTHER_KEY,
        .detail = arena_printf(&judge->arena,
                               "the compile that %s filed with it does not lead to its key",
                               write->writer),
        .verdict = VERDICT_TAMPERING};
}

struct judgement judge_write(struct judge *judge, const Cubby__Write *write)
{
    struct judgement judgement;
    const struct rebuilt *made = rebuild_find(&judge->first, write->action);
    if (made && *made->write->repeatable)
        return judge_varying(judge, write, made);
    if (matches(judge, write, made, &judgement))
        return judgement;
    struct premises premises = premises_of(judge, write);
    if (premises.unproven)
        return (struct judgement){AUDIT_INCONCLUSIVE,
                                  "no rebuild gives the varying result that it was built from",
                                  .unproven = true};
    if (premises.forgotten)
        return (struct judgement){
            AUDIT_INCONCLUSIVE,
            .detail = "it was built from a varying result that the server can no longer check"};
    return judge_exact(judge, write,
                       premises.is_writers ? rebuild_again(judge, &premises.guidance, 1)
                                           : &judge->first,
                       &premises.guidance);
}
