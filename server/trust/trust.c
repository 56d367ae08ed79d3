#include "server/trust/trust.h"

#include "common/digests.h"
#include "common/log.h"
#include "common/path.h"
#include "server/trust/decisions.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_DAMAGES_WAITING = 1000
};

struct damage {
    struct digest blob;
    struct error cause;
};

static bool take_in(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct trust *trust = context;
    if (event->what_case == CUBBY__EVENT__WHAT_DECISION)
        quarantine_apply(&trust->quarantine, event);
    else if (event->what_case == CUBBY__EVENT__WHAT_REPORT)
        reports_remember(&trust->reports, event->report);
    return true;
}

/* The finder may hold any lock, so the report is left to another thread. */
static void note_damage(void *context, const struct digest *blob, const char *cause)
{
    struct trust *trust = context;
    HOLD(&trust->damage_lock);
    struct damage damage = {.blob = *blob};
    error_set(&damage.cause, ERR_CORRUPT, "%s", cause);
    if (trust->damages.size < MAX_DAMAGES_WAITING * sizeof damage)
        buf_add(&trust->damages, &damage, sizeof damage);
}

static bool next_damage(struct trust *trust, struct damage *damage)
{
    HOLD(&trust->damage_lock);
    if (!trust->damages.size)
        return false;
    trust->damages.size -= sizeof *damage;
    memcpy(damage, trust->damages.data + trust->damages.size, sizeof *damage);
    return true;
}

void trust_report_damage(struct trust *trust)
{
    AUTO(arena) arena = {0};
    for (struct damage damage; next_damage(trust, &damage);) {
        struct finding finding = {
            .trigger = TRIGGER_CORRUPTION,
            .by = SERVER_ACTOR,
            .subject = "disk",
            .detail = arena_printf(&arena, "the blob %s on disk: %s",
                                   digest_text(&arena, &damage.blob), damage.cause.message),
            .verdict = VERDICT_CORRUPTION,
            .reason = "stored contents do not match their digest; they were never served so",
            .served = ledger_latest(trust->ledger, WRITES_BY_OUTPUT,
                                    hex_of(&arena, damage.blob.hash), &arena),
        };
        reports_add_finding(trust, &finding);
    }
}

void trust_report_bad_upload(struct trust *trust, const char *writer, const struct error *cause)
{
    AUTO_FREE char *subject = xprintf("uploads of %s", writer);
    metrics_add(trust->ns->metrics, METRIC_UPLOADS_REJECTED, 1);
    reports_add_finding(
        trust, &(struct finding){.trigger = TRIGGER_CORRUPTION,
                                 .by = writer,
                                 .subject = subject,
                                 .detail = cause->message,
                                 .verdict = VERDICT_CORRUPTION,
                                 .reason = "an upload did not match its digest, and was refused"});
}

static bool trust_open(struct trust *trust, struct arena *arena, struct error *err)
{
    trust->evidence_dir = path_join(arena, trust->ns->dir, "evidence");
    trust->admitting = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    const char *path = path_join(arena, trust->ns->dir, "ledger");
    if (!(trust->ledger = ledger_open(path, trust->set->settings->retention, err)))
        return false;
    ledger_walk(trust->ledger, &(struct ledger_query){DECISIONS, .oldest_first = true}, take_in,
                trust);
    store_on_damage(trust->ns->store, note_damage, trust);
    if (!ledger_lost_decisions(trust->ledger))
        return true;

    LOG_ERROR("audit_log_damaged", "namespace", trust->ns->name, "effect",
              "every result is revoked");
    return decision_log(
        trust,
        &(struct decision){VERB_REVOKE_ALL, .note = "the audit log is damaged, and may have lost a "
                                                    "quarantine or a revocation"},
        err);
}

bool trust_set_open(struct trust_set *set, struct arena *arena, const struct settings *settings,
                    struct namespaces *namespaces, struct error *err)
{
    set->settings = settings;
    audit_queue_start(&set->audits, arena);
    set->items = arena_alloc(arena, namespaces->count * sizeof *set->items);
    EACH (ns, namespaces) {
        struct trust *trust = &set->items[set->count++];
        *trust = (struct trust){.ns = ns, .set = set};
        if (!trust_open(trust, arena, err))
            return false;
    }
    return webhook_start(&set->webhook, arena, settings->webhook, err);
}

void trust_set_release(struct trust_set *set)
{
    EACH (trust, set) {
        if (trust->ledger)
            usage_log_flush(&trust->usage, trust->ledger);
        usage_log_release(&trust->usage);
        ledger_close(trust->ledger);
        reports_release(&trust->reports);
        quarantine_set_release(&trust->quarantine);
        buf_release(&trust->damages);
        free(trust->recent_fetches);
    }

    webhook_release(&set->webhook);
}

struct trust *trust_of(const struct trust_set *set, const struct namespace *ns)
{
    EACH (trust, set)
        if (trust->ns == ns)
            return trust;
    return NULL;
}

bool trust_has_expired(const struct trust *trust, int64_t time_ms)
{
    return time_ms < ledger_ago(trust->ledger, trust->set->settings->retention);
}
