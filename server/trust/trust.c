#include "server/trust/trust.h"

#include "common/clock.h"
#include "common/digests.h"
#include "common/log.h"
#include "common/sync.h"
#include "server/cache/namespace.h"
#include "server/trust/decisions.h"

#include <stdlib.h>

enum {
    MAX_DAMAGES_WAITING = 1000
};

static bool take_in(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct trust *trust = context;
    if (event->what_case == CUBBY__EVENT__WHAT_DECISION)
        holds_apply(&trust->holds, event);
    else if (event->what_case == CUBBY__EVENT__WHAT_REPORT)
        reports_remember(&trust->reports, event->report);
    return true;
}

/* The finder may hold any lock, so the report is left to another thread. */
static void note_damage(void *context, const struct digest *blob, const char *cause)
{
    struct trust *trust = context;
    HOLD(&trust->damage_lock);
    if (trust->damages.count < MAX_DAMAGES_WAITING)
        PUSH(&trust->damage_arena, &trust->damages,
             (struct damage){*blob, arena_strdup(&trust->damage_arena, cause)});
}

static bool next_damage(struct trust *trust, struct arena *arena, struct damage *damage)
{
    HOLD(&trust->damage_lock);
    if (!trust->damages.count) {
        arena_release(&trust->damage_arena);
        trust->damages.items = NULL;
        trust->damages.capacity = 0;
        return false;
    }
    *damage = trust->damages.items[--trust->damages.count];
    damage->cause = arena_strdup(arena, damage->cause);
    return true;
}

void trust_report_damage(struct namespace *ns)
{
    AUTO(arena) arena = {0};
    for (struct damage damage; next_damage(ns->trust, &arena, &damage);) {
        struct finding finding = {
            .trigger = "corruption",
            .by = SERVER_ACTOR,
            .subject = "disk",
            .detail = arena_printf(&arena, "the blob %s on disk: %s",
                                   digest_text(&arena, &damage.blob), damage.cause),
            .verdict = "corruption",
            .reason = "stored contents do not match their digest; they were never served so",
            .served = ledger_latest(ns->trust->ledger, WRITES_BY_OUTPUT,
                                    hex_of(&arena, damage.blob.hash), &arena),
        };
        reports_note(ns, &finding);
    }
}

bool trust_open(struct namespace *ns, const char *dir, struct oversight *oversight,
                struct error *err)
{
    struct trust *trust = ns->trust = xcalloc(1, sizeof *trust);
    trust->oversight = oversight;
    trust->evidence_dir = xprintf("%s/evidence", dir);
    trust->deciding = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    AUTO_FREE char *path = xprintf("%s/ledger", dir);
    if (!(trust->ledger = ledger_open(path, oversight->settings->retention, err)))
        return false;
    ledger_walk(trust->ledger, &(struct ledger_query){DECISIONS, .oldest_first = true}, take_in,
                trust);
    store_on_damage(ns->store, note_damage, trust);
    if (!ledger_lost_decisions(trust->ledger))
        return true;

    LOG_ERROR("audit_log_damaged", "namespace", ns->name, "effect", "every result is revoked");
    return decision_log(ns,
                        &(struct order){.verb = "revoke_all",
                                        .actor = SERVER_ACTOR,
                                        .note = "the audit log is damaged, and may have lost a "
                                                "quarantine or a revocation"},
                        err);
}

void trust_close(struct trust *trust)
{
    if (!trust)
        return;
    if (trust->ledger)
        figures_flush(&trust->figures, trust->ledger);
    ledger_close(trust->ledger);
    figures_release(&trust->figures);
    reports_release(&trust->reports);
    holds_release(&trust->holds);
    arena_release(&trust->damage_arena);
    free(trust->recent_fetches);
    free(trust->evidence_dir);
    free(trust);
}

bool trust_has_expired(const struct trust *trust, int64_t time_ms)
{
    return clock_wall_ms() - time_ms > (int64_t)trust->oversight->settings->retention;
}
