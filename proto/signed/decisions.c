#include "proto/signed/decisions.h"

#include "common/text.h"

const struct envelope_type decision_list_type = {"cubby-decisions",
                                                 &cubby__decision_list__descriptor};

static void index_id(struct decisions *decisions, struct bytes id,
                     const struct known_decision *decision)
{
    struct known_decisions *of_id = table_get(&decisions->by_id, id);
    if (!of_id)
        table_put(&decisions->by_id, id, of_id = NEW(&decisions->arena, struct known_decisions));
    PUSH(&decisions->arena, of_id, decision);
}

static void index_decision(struct decisions *decisions, const struct known_decision *decision)
{
    struct arena *arena = &decisions->arena;
    for (size_t i = 0; i < decision->message->n_ids; i++)
        index_id(decisions, field_bytes(decision->message->ids[i]), decision);
    if (!*decision->message->writer)
        return;
    PUSH(arena, &decisions->of_writers, decision);
    /* A team server knows only the names of its parents' signers, and lists those as parents. */
    struct digest writer = writer_id(decision->message->writer);
    index_id(decisions, arena_bytes(arena, BYTES_IN(writer.hash)), decision);
}

void decisions_add(struct decisions *decisions, const Cubby__DecisionList *list,
                   const struct public_key *signer)
{
    struct arena *arena = &decisions->arena;
    if (list->number > decisions->number)
        decisions->number = list->number;
    for (size_t i = 0; i < list->n_decisions; i++) {
        struct bytes packed = field_bytes(list->decisions[i]);
        struct digest hash = digest_of(packed);
        const Cubby__BucketDecision *message =
            table_get(&decisions->by_hash, BYTES_IN(hash.hash))
                ? NULL
                : message_unpack(arena, &cubby__bucket_decision__descriptor, packed, NULL);
        if (!message || (verb_of(message->verb) == VERB_RELEASE && signer &&
                         decisions_revoke_key(decisions, signer)))
            continue;
        struct known_decision *decision = NEW(arena, struct known_decision);
        *decision = (struct known_decision){arena_bytes(arena, packed), hash, message,
                                            decisions->all.count + 1};
        PUSH(arena, &decisions->all, decision);
        table_put(&decisions->by_hash, BYTES_IN(decision->hash.hash), decision);
        index_decision(decisions, decision);
    }
}

void decisions_find(const struct decisions *decisions, const Cubby__DecisionList *list,
                    struct table *found)
{
    for (size_t i = 0; i < list->n_decisions; i++) {
        struct digest hash = digest_of(field_bytes(list->decisions[i]));
        struct known_decision *known = table_get(&decisions->by_hash, BYTES_IN(hash.hash));
        if (known)
            table_put(found, BYTES_IN(known->hash.hash), known);
    }
}

Cubby__DecisionList *decisions_list(struct arena *arena, const struct decisions *decisions)
{
    Cubby__DecisionList *list = message_new(arena, &cubby__decision_list__descriptor);
    list->number = decisions->number;
    EACH (decision, &decisions->all)
        MESSAGE_ADD(arena, list, decisions, field_of((*decision)->packed));
    return list;
}

void decisions_release(struct decisions *decisions)
{
    table_release(&decisions->by_hash);
    table_release(&decisions->by_id);
    arena_release(&decisions->arena);
}

static bool is_among(const struct known_decision *decision, const ProtobufCBinaryData *hashes,
                     size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (bytes_equal(field_bytes(hashes[i]), BYTES_IN(decision->hash.hash)))
            return true;
    return false;
}

static bool is_released(const struct known_decisions *of_id,
                        const struct known_decision *quarantine)
{
    EACH (decision, of_id)
        if (is_among(quarantine, (*decision)->message->ends, (*decision)->message->n_ends))
            return true;
    return false;
}

/* A verb of a later release withdraws what it names, so that not knowing it costs only hits. */
static enum verb verb_for(const struct known_decision *decision)
{
    enum verb verb = verb_of(decision->message->verb);
    return verb == VERB_QUARANTINE || verb == VERB_RELEASE ? verb : VERB_REVOKE;
}

void decisions_on(const struct decisions *decisions, const struct digest *id, enum verb verb,
                  struct arena *arena, struct known_decisions *found)
{
    const struct known_decisions *of_id = table_get(&decisions->by_id, BYTES_IN(id->hash));
    if (!of_id)
        return;
    EACH (decision, of_id)
        if (verb_for(*decision) == verb && (verb == VERB_REVOKE || !is_released(of_id, *decision)))
            PUSH(arena, found, *decision);
}

bool decisions_revoke_key(const struct decisions *decisions, const struct public_key *key)
{
    EACH (decision, &decisions->of_writers)
        if (text_equal((*decision)->message->writer, key->name) &&
            key->made_ms <= (*decision)->message->keys_until_ms)
            return true;
    return false;
}

struct standing_query standing_query_of(struct arena *arena, const struct signed_entry *entry)
{
    const Cubby__Statement *statement = entry->statement;
    struct standing_query query = {
        {0}, signed_entry_signers(arena, entry), statement->made_after, statement->n_made_after};
    PUSH(arena, &query.ids, entry->id);
    struct digest parent;
    for (size_t i = 0; i < statement->claims->n_parents; i++)
        if (digest_parse(&parent, bytes_of(statement->claims->parents[i]), 0, NULL))
            PUSH(arena, &query.ids, parent);
    return query;
}

enum result_state decisions_state(const struct decisions *decisions,
                                  const struct standing_query *query)
{
    AUTO(arena) arena = {0};
    struct known_decisions revocations = {0}, quarantines = {0};
    EACH (key, &query->signers)
        if (decisions_revoke_key(decisions, key))
            return STATE_REVOKED;
    EACH (id, &query->ids) {
        decisions_on(decisions, id, VERB_REVOKE, &arena, &revocations);
        decisions_on(decisions, id, VERB_QUARANTINE, &arena, &quarantines);
    }
    EACH (revocation, &revocations)
        if (!is_among(*revocation, query->made_after, query->made_after_count))
            return STATE_REVOKED;
    return quarantines.count ? STATE_QUARANTINED : STATE_SERVED;
}

/* Names the first `count` decisions, so that a cursor into another list is not believed. */
static char *name_of(struct arena *arena, const struct decisions *decisions, uint64_t count)
{
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t i = 0; i < count; i++)
        hasher_add(&hasher, decisions->all.items[i]->hash.hash, HASH_SIZE);
    struct digest name = hasher_finish(&hasher);
    return hex_of(arena, name.hash);
}

Cubby__SyncResponse *decisions_since(struct arena *arena, const struct decisions *decisions,
                                     const Cubby__SyncRequest *request)
{
    Cubby__SyncResponse *reply = message_new(arena, &cubby__sync_response__descriptor);
    reply->cursor = decisions->all.count;
    reply->ledger = name_of(arena, decisions, reply->cursor);
    bool continues = request->cursor <= reply->cursor &&
                     text_equal(request->ledger, name_of(arena, decisions, request->cursor));
    for (size_t i = continues ? request->cursor : 0; i < decisions->all.count; i++) {
        const Cubby__BucketDecision *decision = decisions->all.items[i]->message;
        if (verb_for(decisions->all.items[i]) == VERB_RELEASE)
            continue;
        struct digest writer = writer_id(decision->writer);
        if (*decision->writer)
            MESSAGE_ADD(arena, reply, withdrawn, hex_of(arena, writer.hash));
        for (size_t j = 0; j < decision->n_ids; j++)
            if (decision->ids[j].len == HASH_SIZE)
                MESSAGE_ADD(arena, reply, withdrawn, hex_of(arena, decision->ids[j].data));
    }
    return reply;
}
