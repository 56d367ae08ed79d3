/* What a namespace knows about the origin and standing of its results. docs/trust.md has the rules.
 *
 * No result that is built from a withdrawn one may slip in between the search for such results and
 * the decision. So a write holds `admitting` for reading. A decision searches with no lock, and
 * holds `admitting` for writing only to take in the last writes and to set `withdrawing`. */
#pragma once

#include "server/cache/namespace.h"
#include "server/trust/audit_queue.h"
#include "server/trust/quarantine.h"
#include "server/trust/reports.h"
#include "server/trust/usage_log.h"
#include "server/trust/webhook.h"

enum {
    KEY_LOCKS = 64
};

struct trust {
    struct namespace *ns;
    struct trust_set *set;
    struct ledger *ledger;
    struct quarantine_set quarantine;
    struct reports reports;
    struct usage_log usage;
    const char *evidence_dir;

    pthread_mutex_t deciding; /* One decision at a time. Taken before `admitting`. */
    pthread_rwlock_t admitting;
    const struct result_set *withdrawing; /* Of a decision that is being written, or NULL. */
    pthread_mutex_t key_locks[KEY_LOCKS];

    pthread_mutex_t fetch_lock;
    uint64_t *recent_fetches; /* Hashes, so that a repeat is not written down. */

    pthread_mutex_t damage_lock;
    struct buf damages; /* Of `struct damage`, not yet reported. */
};

/* One trust for each namespace, and what they share. */
struct trust_set {
    struct trust *items;
    size_t count;
    const struct settings *settings;
    struct audit_queue audits;
    struct webhook webhook;
};

/* Opens the ledgers. The set borrows all its arguments. */
MUST_CHECK bool trust_set_open(struct trust_set *set, struct arena *arena,
                               const struct settings *settings, struct namespaces *namespaces,
                               struct error *err);
/* Once the stores are closed. Safe on a zeroed set, and after a failure. */
void trust_set_release(struct trust_set *set);
struct trust *trust_of(const struct trust_set *set, const struct namespace *ns);

/* Opens reports for the blobs that the store has found damaged. */
void trust_report_damage(struct trust *trust);
/* The same for contents that did not match their digest, and were refused. */
void trust_report_bad_upload(struct trust *trust, const char *writer, const struct error *cause);

/* Whether that time is surely longer ago than the retention. */
bool trust_has_expired(const struct trust *trust, int64_t time_ms);
