/* The decisions that a reader of a bucket has seen, and what follows from them. The set only grows,
 * and a release names the very quarantines that it ends. So neither an older file nor one from
 * another bucket can undo anything. A zeroed set is empty. It is not locked. */
#pragma once

#include "common/table.h"
#include "proto/entry/ledger_enums.h"
#include "proto/signed/entry.h"

extern const struct envelope_type decision_list_type;

struct known_decision {
    struct bytes packed;
    struct digest hash;
    const Cubby__BucketDecision *message;
    size_t position; /* From 1, in the order in which they came. */
};

struct known_decisions {
    const struct known_decision **items;
    size_t count, capacity;
};

struct decisions {
    struct arena arena;
    struct known_decisions all, of_writers;
    struct table by_hash, by_id;
    uint64_t number; /* The highest of any list. */
};

/* Copies those that are new. Once the list's signer has been revoked, its releases are left out, so
 * that such a key can only withdraw. `signer` may be NULL. */
void decisions_add(struct decisions *decisions, const Cubby__DecisionList *list,
                   const struct public_key *signer);
/* Puts those of the list that are in the set into `found`. */
void decisions_find(const struct decisions *decisions, const Cubby__DecisionList *list,
                    struct table *found);
/* All of the set, which it borrows. */
Cubby__DecisionList *decisions_list(struct arena *arena, const struct decisions *decisions);
void decisions_release(struct decisions *decisions);

/* What is asked about an entry. */
struct standing_query {
    struct digests ids; /* Its own, and then those of its parents. */
    struct public_keys signers;
    const ProtobufCBinaryData *made_after;
    size_t made_after_count;
};

struct standing_query standing_query_of(struct arena *arena, const struct signed_entry *entry);
/* STATE_SERVED, STATE_QUARANTINED or STATE_REVOKED. */
enum result_state decisions_state(const struct decisions *decisions,
                                  const struct standing_query *query);
bool decisions_revoke_key(const struct decisions *decisions, const struct public_key *key);
/* Adds the revocations of this id, or its quarantines that have not been released. */
void decisions_on(const struct decisions *decisions, const struct digest *id, enum verb verb,
                  struct arena *arena, struct known_decisions *found);

/* What has been withdrawn since the request's cursor, which counts decisions. */
Cubby__SyncResponse *decisions_since(struct arena *arena, const struct decisions *decisions,
                                     const Cubby__SyncRequest *request);
