/* What a namespace knows about the origin and standing of its results. docs/trust.md has the rules.
 *
 * A write holds `deciding` for reading and a decision holds it for writing, so no result that is
 * built from a withdrawn one can slip in between the search for such results and the decision. */
#pragma once

#include "common/digest.h"
#include "server/core/settings.h"
#include "server/trust/audit_queue.h"
#include "server/trust/figures.h"
#include "server/trust/holds.h"
#include "server/trust/reports.h"
#include "server/trust/webhook.h"
#include "storage/ledger/ledger.h"

enum {
    KEY_LOCKS = 64
};

/* What all namespaces share. */
struct oversight {
    const struct settings *settings;
    struct audit_queue audits;
    struct webhook webhook;
};

struct trust {
    struct oversight *oversight;
    struct ledger *ledger;
    struct holds holds;
    struct reports reports;
    struct figures figures;
    char *evidence_dir;

    pthread_rwlock_t deciding;
    pthread_mutex_t key_locks[KEY_LOCKS];

    pthread_mutex_t fetch_lock;
    uint64_t *recent_fetches; /* Hashes, so that a repeat is not written down. */

    pthread_mutex_t damage_lock;
    struct arena damage_arena;
    VEC(struct damage) damages; /* Not yet reported. */
};

struct damage {
    struct digest blob;
    const char *cause;
};

/* Sets ns->trust, which trust_close() ends, also after a failure. */
MUST_CHECK bool trust_open(struct namespace *ns, const char *dir, struct oversight *oversight,
                           struct error *err);
void trust_close(struct trust *trust); /* Accepts NULL. */

/* Opens reports for the blobs that the store has found damaged. */
void trust_report_damage(struct namespace *ns);

/* Whether the ledger may have forgotten a write of that time. Such a result is not served. */
bool trust_has_expired(const struct trust *trust, int64_t time_ms);
