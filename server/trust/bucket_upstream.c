#include "server/trust/bucket_upstream.h"

#include "common/log.h"
#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "proto/signed/signed_bucket.h"
#include "server/trust/decisions.h"
#include "server/trust/provenance.h"

#include <inttypes.h>
#include <stdlib.h>

#define CURSOR_STATE "bucket decisions"
#define SIGNERS_STATE                                                                              \
    "bucket signers" /* The keys whose entries the store may hold, with commas.                    \
                      */

static const struct keyring *keyring_of(struct trust *trust)
{
    return &remote_bucket(trust->ns->bucket.remote)->keyring;
}

/* Without trust_keys a signature proves nothing, so every entry counts as unsigned. */
static struct strings accepted_signers(struct trust *trust, struct arena *arena)
{
    struct strings signers = {0};
    EACH (key, &keyring_of(trust)->trusted)
        strings_push(arena, &signers, key->text);
    if (!signers.count)
        strings_push(arena, &signers, UNSIGNED);
    return signers;
}

/* What stands for one key among a write's parents. */
static char *signer_id(struct arena *arena, const char *signer)
{
    struct digest id = digest_of(bytes_of(arena_printf(arena, "cubby-signer-1 %s", signer)));
    return hex_of(arena, id.hash);
}

/* Its signers stand among its parents, by name and by key. So the ledger finds what came from a
 * writer that is revoked, and from a key that leaves trust_keys. */
static void add_claims(struct trust *trust, const struct signed_entry *entry, struct arena *arena)
{
    const Cubby__Statement *statement = entry->statement;
    Cubby__Claims claims = *statement->claims;
    claims.parents = NULL;
    claims.n_parents = 0;
    struct public_keys signers = signed_entry_signers(arena, entry);
    EACH (key, &signers) {
        struct digest id = writer_id(key->name);
        MESSAGE_ADD(arena, &claims, parents, hex_of(arena, id.hash));
        MESSAGE_ADD(arena, &claims, parents,
                    signer_id(arena, keyring_of(trust)->trusted.count ? key->text : UNSIGNED));
    }
    for (size_t i = 0; i < statement->claims->n_parents; i++)
        MESSAGE_ADD(arena, &claims, parents, statement->claims->parents[i]);

    struct bytes origin = field_bytes(statement->origin);
    struct digest digest = digest_of(origin);
    claims.origin =
        origin.size && store_add(trust->ns->store, &digest, ENCODING_PLAIN, origin, NULL)
            ? file_message(arena, "", &digest)
            : NULL;
    Reapi__ActionResult *result = entry->result;
    if (!result->execution_metadata)
        result->execution_metadata =
            message_new(arena, &reapi__executed_action_metadata__descriptor);
    result->execution_metadata->n_auxiliary_metadata = 0;
    result->execution_metadata->auxiliary_metadata = NULL;
    entry_add_claims(arena, result, &claims);
}

Reapi__ActionResult *bucket_copy_get(struct trust *trust, const struct digest *action,
                                     struct arena *arena, struct bucket_copy *copy,
                                     struct error *err)
{
    struct digests blobs;
    if (!transfer_get_entry(&trust->ns->bucket, action, arena, &copy->entry, err) ||
        !transfer_result_down(&trust->ns->bucket, copy->entry.result, arena, &blobs, err)) {
        if (err->code != ERR_NOT_FOUND && !namespace_tolerates(trust->ns, err)) {
            LOG_WARN("upstream_refused", "namespace", trust->ns->name, "cause", err->message);
            metrics_add(trust->ns->metrics, METRIC_UPSTREAM_FAILURES, 1);
        }
        err->code = ERR_NOT_FOUND;
        return NULL;
    }
    /* Only a key that is listed proves a name. */
    bool named = keyring_of(trust)->trusted.count;
    copy->author = (struct author){named ? copy->entry.signer.name : "upstream", "", true,
                                   .source = MADE_BY_UPSTREAM};
    add_claims(trust, &copy->entry, arena);
    return copy->entry.result;
}

bool bucket_copy_is_withdrawn(struct trust *trust, const struct bucket_copy *copy)
{
    return !signed_bucket_judge(remote_bucket(trust->ns->bucket.remote), &copy->entry,
                                &copy->entry.action, NULL);
}

bool bucket_upstream_quarantines(struct trust *trust, const char *id)
{
    struct digest digest;
    return trust->ns->bucket.remote && digest_parse(&digest, bytes_of(id), 0, NULL) &&
           signed_bucket_quarantines(remote_bucket(trust->ns->bucket.remote), &digest);
}

static Cubby__SyncRequest read_cursor(struct trust *trust, struct arena *arena)
{
    AUTO(buf) text = {0};
    Cubby__SyncRequest request = CUBBY__SYNC_REQUEST__INIT;
    char *ledger = NULL;
    if (store_get_state(trust->ns->store, CURSOR_STATE, &text)) {
        request.cursor = strtoull(buf_text(&text), &ledger, 10);
        request.ledger = arena_strdup(arena, ledger + (*ledger == ' '));
    }
    return request;
}

/* A bucket has no ledger to follow, so an entry lists all that it was built from at any remove. */
static void add_ancestors(struct trust *trust, const Cubby__Write *write, Cubby__Claims *claims,
                          struct arena *arena)
{
    AUTO(table) listed = {0};
    for (size_t next = 0; write || next < claims->n_parents;) {
        for (size_t i = 0; write && i < write->n_parents; i++)
            if (!table_get(&listed, bytes_of(write->parents[i]))) {
                table_put(&listed, bytes_of(write->parents[i]), claims);
                MESSAGE_ADD(arena, claims, parents, write->parents[i]);
            }
        const Cubby__Event *parent =
            next < claims->n_parents ? write_of_id(trust, claims->parents[next++], arena) : NULL;
        write = parent ? parent->write : NULL;
    }
}

/* Moves the keys among the parents to where a reader checks them against its own trust_keys. */
static struct strings take_signers(struct trust *trust, Cubby__Claims *claims, struct arena *arena)
{
    struct strings accepted = accepted_signers(trust, arena), taken = {0};
    EACH (signer, &accepted) {
        const char *id = signer_id(arena, *signer);
        for (size_t i = claims->n_parents; i--;)
            if (text_equal(claims->parents[i], id)) {
                claims->parents[i] = claims->parents[--claims->n_parents];
                strings_push(arena, &taken, *signer);
            }
    }
    return taken;
}

uint64_t bucket_upstream_cursor(struct trust *trust)
{
    AUTO(arena) arena = {0};
    return read_cursor(trust, &arena).cursor;
}

bool bucket_upstream_put(struct trust *trust, const struct wait_limit *wait,
                         struct outgoing_entry entry, const Cubby__Write *write, uint64_t cursor,
                         struct error *err)
{
    AUTO(arena) arena = {0};
    Cubby__Claims claims = CUBBY__CLAIMS__INIT;
    if (write) {
        const Cubby__Origin *origin = provenance_origin(trust, write, &arena);
        claims.key = write->key;
        claims.tool = write->tool;
        claims.arch = write->arch;
        claims.repeatable = write->repeatable;
        add_ancestors(trust, write, &claims, &arena);
        entry.built_on = take_signers(trust, &claims, &arena);
        claims.cursor = cursor;
        entry.origin = origin ? message_bytes(&arena, &origin->base) : (struct bytes){0};
        entry.author = write->writer;
    }
    entry.claims = &claims;
    struct transfer via = {trust->ns->bucket.remote, trust->ns->store, *wait};
    return transfer_put_entry(&via, &entry, err);
}

/* Revokes what was copied under other trust_keys, and would not be taken under these. */
static void follow_trust_keys(struct trust *trust)
{
    AUTO(arena) arena = {0};
    AUTO(buf) before = {0};
    AUTO(reach) reach = {0};
    struct error err = {0};
    struct strings signers = accepted_signers(trust, &arena), earlier = {0};
    struct decision decision = {VERB_REVOKE, .note = "its signer is not in trust_keys",
                                .subject = "the upstream's writers"};
    if (store_get_state(trust->ns->store, SIGNERS_STATE, &before))
        earlier = strings_split(&arena, buf_text(&before), ',');
    EACH (signer, &earlier)
        if (!keyring_accepts(keyring_of(trust), *signer))
            strings_push(&arena, &decision.ids, signer_id(&arena, *signer));
        else if (!strings_have(&signers, *signer))
            strings_push(&arena, &signers, *signer);
    const char *now = strings_join(&arena, &signers, ",");
    if (decision.ids.count && !decision_make(trust, &decision, &reach, &err))
        LOG_ERROR("decision_failed", "verb", verb_name(decision.verb), "cause", err.message);
    else if (!text_equal(now, buf_text(&before)))
        store_put_state(trust->ns->store, SIGNERS_STATE, bytes_of(now));
}

void bucket_upstream_poll(struct trust *trust)
{
    follow_trust_keys(trust);
    AUTO(arena) arena = {0};
    AUTO(reach) reach = {0};
    struct error err = {0};
    const struct transfer *via = &trust->ns->bucket;
    Cubby__SyncRequest request = read_cursor(trust, &arena);
    const Cubby__SyncResponse *reply =
        remote_read_decisions(via->remote, &via->wait, &request, &arena, &err);
    struct decision decision = {VERB_REVOKE, .note = "withdrawn by the bucket's admin",
                                .subject = "the upstream's decisions"};
    for (size_t i = 0; reply && i < reply->n_withdrawn; i++)
        strings_push(&arena, &decision.ids, reply->withdrawn[i]);
    if (!reply || (decision.ids.count && !decision_make(trust, &decision, &reach, &err))) {
        if (!namespace_tolerates(trust->ns, &err))
            LOG_WARN("upstream_refused", "namespace", trust->ns->name, "cause", err.message);
        return;
    }
    if (!text_equal(reply->ledger, request.ledger))
        store_put_state(
            trust->ns->store, CURSOR_STATE,
            bytes_of(arena_printf(&arena, "%" PRIu64 " %s", reply->cursor, reply->ledger)));
}
