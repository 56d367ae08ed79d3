/* The ledger: events in the order in which they happened, kept apart from the store so that they
 * outlive eviction. Checksummed files hold them. Fetches are sorted in theirs, and the rest is
 * found through an LMDB index that can always be rebuilt. Every function may be called from any
 * thread.
 *
 * Decisions and reports form a hash chain and are kept for ever. All other events are history, and
 * go when they are older than the retention. docs/storage.md has the formats. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"

#include <ledger.pb-c.h>

struct ledger;

/* A retention of 0 keeps all history. */
MUST_CHECK struct ledger *ledger_open(const char *dir, uint64_t retention_ms, struct error *err);
void ledger_close(struct ledger *ledger); /* Accepts NULL. */

const char *ledger_name(const struct ledger *ledger); /* Random, and fixed when it is created. */

/* True if opening found that decisions may be lost, and no decision "revoke_all" has followed. */
bool ledger_lost_decisions(struct ledger *ledger);

/* When the event with this serial came. After the clock has been set back, that may be earlier than
 * it was before, and than a decision's packed bytes say. */
int64_t ledger_time_of(struct ledger *ledger, uint64_t serial);
/* A time that is at least so long ago, even if the clock has lately jumped ahead. */
int64_t ledger_ago(struct ledger *ledger, uint64_t duration_ms);
/* Whether a write with this serial is older than the retention, or gone for another reason. */
bool ledger_has_expired(struct ledger *ledger, uint64_t serial);

/* The index is checked at each start, and rebuilt if need be. Queries wait for that, unless they
 * are for decisions. This waits only so long, and then fails with ERR_UNAVAILABLE. */
MUST_CHECK bool ledger_await_index(struct ledger *ledger, int64_t patience_ms, struct error *err);

/* Sets the event's serial, time and link. Serials only grow, even across damage or a restore from a
 * back-up, and stay below 2^53; times never fall as serials grow. On return the event survives a
 * killed process, and every query sees it. A write, decision or report is also synced to the disk.
 */
MUST_CHECK bool ledger_append(struct ledger *ledger, Cubby__Event *event, struct error *err);

/* NULL if there is none, or it is damaged. Fetches are found only by their results' ids, and not
 * here. Never waits for the index. */
Cubby__Event *ledger_get(struct ledger *ledger, uint64_t serial, struct arena *arena);

enum ledger_index {
    WRITES, /* No term. */
    WRITES_BY_ID,
    WRITES_BY_ACTION,
    WRITES_BY_KEY,    /* The term is at least the first 8 digits. */
    WRITES_BY_WRITER, /* Any of its writer_names(). */
    WRITES_BY_PARENT,
    WRITES_BY_OUTPUT, /* The hash of any of its files. */
    WRITES_BY_ORIGIN,
    FETCHES_BY_ID,
    AUDITS_BY_ID,
    ORIGINS_BY_HASH,
    USAGES,    /* No term. */
    DECISIONS, /* No term. Decisions and reports: the whole chain. */
    ANONYMOUS_FETCHES_BY_ID,
    /* Of its id or of a file's hash. Only the first 8 digits of the term count. */
    WRITES_BY_DIGITS = 32,
};

/* The names by which a write is found. Besides its writer's, those of a CI job that signed in with
 * an ID token are its rule's name, and RULE:run:ID for its run. */
struct strings writer_names(struct arena *arena, const Cubby__Write *write);

struct ledger_query {
    enum ledger_index index;
    const char *term;
    uint64_t after, before;     /* Serials, exclusive. 0 is no limit. */
    int64_t since_ms, until_ms; /* Inclusive. 0 is no limit. */
    bool oldest_first;
    bool at_once; /* Rather than wait for the index, it leaves out events. */
};

/* The event and `packed` last until the function returns. For a decision or report, those are the
 * bytes that were hashed. It may query and append, and the walk does not see what it appends. False
 * ends the walk. */
typedef bool ledger_visit_fn(void *context, const Cubby__Event *event, struct bytes packed);
void ledger_walk(struct ledger *ledger, const struct ledger_query *query, ledger_visit_fn *visit,
                 void *context);
/* Reads no event. */
uint64_t ledger_count(struct ledger *ledger, const struct ledger_query *query);
/* The first match, or NULL. */
Cubby__Event *ledger_first(struct ledger *ledger, const struct ledger_query *query,
                           struct arena *arena);
/* The newest match, or NULL. */
Cubby__Event *ledger_latest(struct ledger *ledger, enum ledger_index index, const char *term,
                            struct arena *arena);
