#include "client/cache/verify.h"

#include "client/steps/step_result.h"

#include <inttypes.h>
#include <sys/random.h>

bool verify_is_due(const struct settings *settings)
{
    uint32_t chance = 0;
    return settings->recache ||
           (settings->verify > 0 && getrandom(&chance, sizeof chance, 0) == sizeof chance &&
            chance < settings->verify * 0x1p32);
}

bool verify_doubt(struct daemon *daemon, const struct digest *key, const struct digest *file,
                  const char *note, Local__Reply **reply, struct error *err)
{
    struct arena *arena = daemon->call->arena;
    Local__Doubt doubt = LOCAL__DOUBT__INIT;
    if (key)
        doubt.key = local_blob_of(arena, key)->hash;
    doubt.file_hash = local_blob_of(arena, file)->hash;
    doubt.by_verify = !note;
    doubt.note = (char *)(note ? note : "");
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_DOUBT;
    request.doubt = &doubt;
    return daemon_ask(daemon, &request, -1, reply, err);
}

bool verify_follow(const struct lookup *lookup, struct step *step, struct error *err)
{
    if (!lookup->by_chance)
        return true;
    enum step_outcome outcome = step->outcome;
    Local__Entry *cached = daemon_get(&lookup->build->daemon, &lookup->key, false);
    if (!cached || !step_restore(lookup->build, step, cached))
        return FAIL(err, ERR_NOT_FOUND, "the cached result of %s went away", step->tool);
    step->outcome = outcome;
    return true;
}

void verify_name_varying(struct build *build, Local__Put *manifest)
{
    EACH (step, &build->plan.steps)
        if ((*step)->follows_layout && !build->check.differed)
            MESSAGE_ADD(build->arena, manifest, varying_keys,
                        local_blob_of(build->arena, &(*step)->key)->hash);
}

/* The recall may outlive the entries that it was made from. */
static void check_recall(struct build *build, const struct whole *whole)
{
    const Local__Entry *fresh = whole->result.entry;
    struct digest recalled;
    Local__Reply *reply = NULL;
    bool varies = whole->lookup.by_chance,
         steps_gone = build->check.compared < build->plan.steps.count;
    EACH (step, &build->plan.steps)
        varies |= (*step)->varies || ((*step)->follows_layout && steps_gone);
    if (varies || build->check.differed || !fresh->n_files ||
        !local_blob_read(build->check.recalled, &recalled, NULL) ||
        bytes_equal(field_bytes(fresh->files[0]->blob->hash),
                    field_bytes(build->check.recalled->hash)))
        return;
    build->check.differed = true;
    if (verify_doubt(&build->daemon, NULL, &recalled, NULL, &reply, NULL))
        build->check.report = reply->report;
}

static const char *comparison_of(const struct check *check, const struct whole *whole)
{
    if (check->differed)
        return "was another one; the fresh one is used";
    if (whole->lookup.by_chance)
        return "came from another form of the PTX, so only an audit can check it; the fresh one is "
               "used";
    return check->by_chance ? "is the same but for the form that cicc gave the PTX" : "is the same";
}

bool verify_conclude(struct build *build, const struct whole *whole, struct verdict *verdict)
{
    struct check *check = &build->check;
    check_recall(build, whole);
    if (!check->differed && !check->recalled && !whole->lookup.expected &&
        check->compared < build->plan.steps.count)
        return false;
    verdict->cause = build->call->settings.recache ? CAUSE_RECACHE
                     : check->differed             ? CAUSE_DISPROVED
                                                   : CAUSE_VERIFIED;
    strings_push(build->arena, &verdict->reasons,
                 arena_printf(build->arena, "it was compiled again, and the cached result %s",
                              comparison_of(check, whole)));
    if (check->report)
        strings_push(build->arena, &verdict->reasons,
                     arena_printf(build->arena, "the server has report %" PRIu64, check->report));
    return true;
}
