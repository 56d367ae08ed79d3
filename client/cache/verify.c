#include "client/cache/verify.h"

#include "client/cache/step_entry.h"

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

bool verify_follow(const struct lookup *lookup, struct step_result *result, struct error *err)
{
    if (!lookup->log.verification.by_chance)
        return true;
    enum step_outcome outcome = result->outcome;
    Local__Entry *cached = daemon_get(lookup->daemon, &lookup->key.digest, false);
    if (!cached || !step_restore(lookup, cached, result))
        return FAIL(err, ERR_NOT_FOUND, "the cached result of %s went away", result->step.tool);
    result->outcome = outcome;
    return true;
}

void verify_name_varying(struct lookup *manifest, const struct step_results *results)
{
    struct arena *arena = manifest->plan->arena;
    EACH (result, results)
        if ((*result)->log.verification.differed)
            return;
    EACH (result, results)
        if ((*result)->step.traits.follows_layout)
            PUSH(arena, &manifest->varying_keys,
                 local_blob_of(arena, &(*result)->key.digest)->hash);
}

void verify_direct(struct daemon *daemon, const struct output *cached, const struct output *fresh,
                   const struct step_results *results, struct verification *verification)
{
    const Local__Entry *old = cached->result.entry, *new = fresh->result.entry;
    bool varies = verification->whole_by_chance || new->varies;
    EACH (result, results)
        varies |= (*result)->step.traits.follows_layout && verification->steps < results->count;
    verification->whole |= old->n_files > 0;

    struct digest object;
    Local__Reply *reply = NULL;
    if (varies || verification->differed || !old->n_files || !new->n_files ||
        !local_blob_read(old->files[0]->blob, &object, NULL) ||
        bytes_equal(field_bytes(new->files[0]->blob->hash), field_bytes(old->files[0]->blob->hash)))
        return;
    verification->differed = true;
    if (verify_doubt(daemon, NULL, &object, NULL, &reply, NULL))
        verification->report = reply->report;
}
