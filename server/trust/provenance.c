#include "server/trust/provenance.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "server/diff/results.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

enum {
    MAX_ORIGIN_SIZE = 1 << 20,
    MAX_PARENTS = 512,
    MAX_LABEL = 256,
    MAX_ENTRY_ACTION_SIZE = 256,
    RECENT_FETCHES = 1 << 17,
    REPEAT_S = 3600,
};

const Cubby__Claims *provenance_take_claims(Reapi__ActionResult *result, struct arena *arena)
{
    Reapi__ExecutedActionMetadata *metadata = result->execution_metadata;
    for (size_t i = 0; metadata && i < metadata->n_auxiliary_metadata; i++) {
        const Google__Any *any = metadata->auxiliary_metadata[i];
        if (!text_ends(any->type_url, "/" CLAIMS_TYPE))
            continue;
        metadata->auxiliary_metadata[i] =
            metadata->auxiliary_metadata[--metadata->n_auxiliary_metadata];
        return message_unpack(arena, &cubby__claims__descriptor, field_bytes(any->value), NULL);
    }
    return NULL;
}

static bool is_key_of(const struct digest *action, struct bytes hex, struct digest *key,
                      struct arena *arena)
{
    if (!digest_parse(key, hex, 0, NULL))
        return false;
    struct entry_action form = entry_action_of(arena, key->hash);
    return digest_equal(&form.digest, action);
}

/* Where the writer does not say it, the key is the last argument of the action's command. */
static bool find_key(struct trust *trust, const struct digest *action, const Cubby__Claims *claims,
                     struct digest *key, struct arena *arena)
{
    if (claims && is_key_of(action, bytes_of(claims->key), key, arena))
        return true;
    struct error err = {0};
    struct digest digest;
    const Reapi__Action *message =
        action->size < MAX_ENTRY_ACTION_SIZE
            ? namespace_read_message(trust->ns, action, &reapi__action__descriptor, arena, &err)
            : NULL;
    const Reapi__Command *command =
        message && reapi_digest_read(message->command_digest, &digest, NULL)
            ? namespace_read_message(trust->ns, &digest, &reapi__command__descriptor, arena, &err)
            : NULL;
    return command && command->n_arguments == 2 &&
           is_key_of(action, field_bytes(command->arguments[1]), key, arena);
}

const Cubby__Origin *provenance_origin(struct trust *trust, const Cubby__Write *write,
                                       struct arena *arena)
{
    const Cubby__Event *event =
        *write->origin ? ledger_latest(trust->ledger, ORIGINS_BY_HASH, write->origin, arena) : NULL;
    return event ? event->origin : NULL;
}

const Cubby__Audit *provenance_latest_audit(struct trust *trust, const Cubby__Write *write,
                                            struct arena *arena)
{
    const Cubby__Event *event = ledger_latest(trust->ledger, AUDITS_BY_ID, write->id, arena);
    return event ? event->audit : NULL;
}

bool provenance_is_disproved(struct trust *trust, const char *id, const char *owner)
{
    AUTO(arena) arena = {0};
    if (quarantine_of_copy(&trust->quarantine, id, owner).proven)
        return true;
    const Cubby__Event *event = ledger_latest(trust->ledger, AUDITS_BY_ID, id, &arena);
    return event && event->audit->disproved;
}

/* Writing an event twice is better than making a client wait for the ledger's index. */
static const Cubby__Event *find_repeated(struct trust *trust, enum ledger_index index,
                                         const char *term, struct arena *arena)
{
    return ledger_first(trust->ledger, &(struct ledger_query){index, term, .at_once = true}, arena);
}

static const Cubby__Origin *keep_origin(struct trust *trust, const Cubby__File *file,
                                        struct arena *arena)
{
    struct error err = {0};
    struct digest digest;
    if (!file_digest(file, &digest, NULL) || digest.size > MAX_ORIGIN_SIZE)
        return NULL;
    /* An old copy could leave the ledger long before the write that refers to it. */
    const Cubby__Event *known = find_repeated(trust, ORIGINS_BY_HASH, file->hash, arena);
    if (known && clock_wall_ms() - known->time_ms < REPEAT_S * 1000)
        return known->origin;

    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_ORIGIN;
    event.origin =
        namespace_read_message(trust->ns, &digest, &cubby__origin__descriptor, arena, &err);
    event.origin_hash = file->hash;
    return event.origin && ledger_append(trust->ledger, &event, &err) ? event.origin : NULL;
}

static char *label(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strnlen(text, MAX_LABEL));
}

static void add_claims(struct trust *trust, Cubby__Write *write, const Cubby__Claims *claims,
                       struct arena *arena)
{
    const Cubby__Origin *origin = keep_origin(trust, claims->origin, arena);
    if (origin) {
        write->origin = claims->origin->hash;
        write->source = label(arena, origin->source);
    }
    write->tool = label(arena, claims->tool);
    write->arch = label(arena, claims->arch);
    if (text_matches(claims->repeatable, LIST("yes", "no")))
        write->repeatable = claims->repeatable;
    if (*claims->tool && result_kind_of(write->kind) == KIND_MANIFEST)
        write->kind = result_kind_name(KIND_STEP);
    for (size_t i = 0; i < claims->n_parents && i < MAX_PARENTS; i++)
        if (digest_parse(&(struct digest){0}, bytes_of(claims->parents[i]), 0, NULL))
            MESSAGE_ADD(arena, write, parents, claims->parents[i]);
}

Cubby__Event *provenance_describe(struct trust *trust, const struct digest *action,
                                  const Reapi__ActionResult *result, const struct author *author,
                                  const Cubby__Claims *claims, struct arena *arena)
{

    struct digest key;
    bool keyed = entry_kind_of(result) != LOCAL__KIND__KIND_LOCAL &&
                 find_key(trust, action, claims, &key, arena);
    Cubby__Write *write = result_describe(arena, action, keyed ? key.hash : NULL, result);
    write->action_size = action->size;
    write->key_version = result_key_version(trust->ns->store, write);
    write->writer = arena_strdup(arena, author->name);
    write->peer = arena_strdup(arena, author->peer);
    if (author->oidc.size)
        write->oidc = message_unpack(arena, &cubby__oidc_run__descriptor, author->oidc, NULL);
    write->made_by = maker_name(author->source);
    if (claims)
        add_claims(trust, write, claims, arena);

    Cubby__Event *event = message_new(arena, &cubby__event__descriptor);
    event->what_case = CUBBY__EVENT__WHAT_WRITE;
    event->write = write;
    return event;
}

void provenance_inherit(Cubby__Write *write, const Cubby__Write *earlier)
{
    write->key = earlier->key;
    write->kind = earlier->kind;
    write->tool = earlier->tool;
    write->arch = earlier->arch;
    write->repeatable = earlier->repeatable;
    write->origin = earlier->origin;
    write->source = earlier->source;
}

static bool is_repeat(struct trust *trust, const Cubby__Fetch *fetch)
{
    AUTO_FREE char *text = xprintf("%s %s %s %s %" PRId64, fetch->id, fetch->reader, fetch->peer,
                                   fetch->host, clock_wall_ns() / NS_PER_S / REPEAT_S);
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), trust->set->audits.secret);
    HOLD(&trust->fetch_lock);
    if (!trust->recent_fetches)
        trust->recent_fetches = xcalloc(RECENT_FETCHES, sizeof *trust->recent_fetches);
    uint64_t *slot = &trust->recent_fetches[hash % RECENT_FETCHES];
    bool repeat = *slot == hash;
    *slot = hash;
    return repeat;
}

static bool was_fetched_anonymously(struct trust *trust, const char *id, struct arena *arena)
{
    return find_repeated(trust, ANONYMOUS_FETCHES_BY_ID, id, arena);
}

/* Anyone can be an anonymous reader, from any address and as often as they like. So all of them
 * together leave one event for each result, which has no address or host. */
void provenance_note_fetch(struct trust *trust, const char *id, const struct reader *reader)
{
    AUTO(arena) arena = {0};
    Cubby__Fetch fetch = CUBBY__FETCH__INIT;
    fetch.id = (char *)id;
    fetch.reader = (char *)reader->name;
    fetch.anonymous = reader->anonymous;
    if (!reader->anonymous) {
        fetch.peer = (char *)reader->peer;
        fetch.host = label(&arena, reader->host ? reader->host : "");
    }
    if (is_repeat(trust, &fetch) || (fetch.anonymous && was_fetched_anonymously(trust, id, &arena)))
        return;
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_FETCH;
    event.fetch = &fetch;
    if (!ledger_append(trust->ledger, &event, NULL))
        metrics_add(trust->ns->metrics, METRIC_FETCHES_UNRECORDED, 1);
}
