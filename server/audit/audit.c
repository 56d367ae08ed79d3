#include "server/audit/audit.h"

#include "common/log.h"
#include "common/text.h"
#include "server/audit/judge.h"
#include "server/trust/blame.h"
#include "server/trust/decisions.h"
#include "server/trust/provenance.h"

#define BY_LAYOUT "the step gives other results for the same inputs, by its memory layout"

static const struct author rebuilder = {SERVER_ACTOR, "", true, .source = MADE_BY_REBUILD};

static const struct judgement varying = {AUDIT_CONFIRMED, "a worker made it; " BY_LAYOUT,
                                         .varies = true};

struct audit {
    struct auditor *auditor;
    const struct audit_request *request;
    struct trust *trust;
    struct arena arena;
    const Cubby__Event *subject;
    struct judge judge;
    struct result_set judged;
    uint64_t report;
    bool faulted, replaced;
};

static void audit_release(struct audit *audit)
{
    result_set_release(&audit->judged);
    judge_release(&audit->judge);
    arena_release(&audit->arena);
}

static void record(struct audit *audit, const Cubby__Event *write,
                   const struct judgement *judgement)
{
    static const enum metric metrics[] = {[AUDIT_CONFIRMED] = METRIC_AUDITS_CONFIRMED,
                                          [AUDIT_DIFFERS] = METRIC_AUDITS_FAILED,
                                          [AUDIT_OTHER_KEY] = METRIC_AUDITS_FAILED,
                                          [AUDIT_INCONCLUSIVE] = METRIC_AUDITS_INCONCLUSIVE};
    struct trust *trust = audit->trust;
    Cubby__Audit message = CUBBY__AUDIT__INIT;
    message.id = write->write->id;
    message.outcome = audit_outcome_name(judgement->outcome);
    message.detail = (char *)judgement->detail;
    const Cubby__Audit *before = provenance_latest_audit(audit->trust, write->write, &audit->arena);
    message.varies = judgement->varies || (before && before->varies);
    /* An audit is filed by id, and a contributor can file any id with a false compile. */
    message.disproved = (judgement->verdict == VERDICT_TAMPERING && !*write_owner(write->write)) ||
                        (before && before->disproved && judgement->outcome != AUDIT_CONFIRMED);
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_AUDIT;
    event.audit = &message;
    struct error err = {0};
    if (!ledger_append(trust->ledger, &event, &err))
        LOG_WARN("audit_not_saved", "cause", err.message);
    LOG_INFO("audit", "namespace", audit->trust->ns->name, "key", write->write->key, "outcome",
             message.outcome, "detail", message.detail);
    metrics_add(audit->trust->ns->metrics, metrics[judgement->outcome], 1);
    usage_log_count(&trust->usage, arena_printf(&audit->arena, "audit.%s", message.outcome), 1);
}

/* A rebuild has the labels of the write that it answers, but for how it was made. */
static const Cubby__Write *labels_for(struct audit *audit, const Cubby__Write *doubted,
                                      const struct rebuilt *made)
{
    Cubby__Write *labels = NEW(&audit->arena, Cubby__Write);
    *labels = *doubted;
    labels->repeatable = made->write->repeatable;
    return labels;
}

static const Cubby__Event *keep_rebuilt(struct audit *audit, const Cubby__Write *doubted,
                                        const struct rebuilt *made)
{
    Cubby__Event *event = provenance_describe(audit->trust, &made->action, made->result, &rebuilder,
                                              NULL, &audit->arena);
    provenance_inherit(event->write, labels_for(audit, doubted, made));
    event->write->placed = placement_name(PLACED_RIVAL);
    return ledger_append(audit->trust->ledger, event, NULL) ? event : NULL;
}

static void decide(struct audit *audit, enum verb verb, const Cubby__Event *write, const char *note)
{
    decision_enforce(audit->trust, &(struct decision){verb, note, audit->report, .write = write});
}

/* Nondeterminism speaks against neither result. */
static void quarantine(struct audit *audit, const Cubby__Event *write,
                       const struct judgement *judgement)
{
    if (judgement->verdict != VERDICT_NONDETERMINISTIC)
        decision_enforce(
            audit->trust,
            &(struct decision){VERB_QUARANTINE, .note = judgement->detail, .report = audit->report,
                               .proven = judgement->verdict == VERDICT_TAMPERING, .write = write});
}

static void raise_report(struct audit *audit, const Cubby__Event *write,
                         const struct judgement *judgement)
{
    struct finding finding = {
        .trigger = TRIGGER_AUDIT,
        .by = SERVER_ACTOR,
        .detail = arena_printf(&audit->arena, "%s %.12s: %s", write->write->kind, write->write->key,
                               judgement->detail),
        .verdict = judgement->verdict,
        .reason = judgement->detail,
        .served = write,
        .rival = judgement->made ? keep_rebuilt(audit, write->write, judgement->made) : NULL,
        .report = audit->report,
    };
    audit->report = reports_add_finding(audit->trust, &finding);
    audit->faulted = true;
    quarantine(audit, write, judgement);
}

static bool lacks_rebuild_of(const Cubby__Report *report, const Cubby__Write *write)
{
    for (size_t i = 0; i < report->n_sides; i++)
        if (maker_of(report->sides[i]->write->made_by) == MADE_BY_REBUILD)
            return false;
    return report->n_sides && text_equal(report->sides[0]->write->id, write->id);
}

/* A report on an object gets its rebuild even if the fault lies in a step behind it. So does a
 * developer's report that the rebuild proves groundless, since it has no other side to show. */
static void show_rebuild(struct audit *audit, const Cubby__Event *write,
                         const struct judgement *judgement)
{
    const Cubby__Report *report = reports_get(&audit->trust->reports, audit->report, &audit->arena);
    if (!judgement->made || !report || !lacks_rebuild_of(report, write->write) ||
        (judgement->outcome != AUDIT_DIFFERS && trigger_of(report->trigger) != TRIGGER_DEVELOPER))
        return;
    const Cubby__Event *rebuilt = keep_rebuilt(audit, write->write, judgement->made);
    if (rebuilt)
        reports_add_rebuild(audit->trust, audit->report, rebuilt);
}

/* Puts a result that the rebuild vouches for back into service. */
static void install(struct audit *audit, const Cubby__Event *write,
                    const struct judgement *judgement)
{

    struct error err = {0};
    if ((judgement->outcome == AUDIT_INCONCLUSIVE && !judgement->unproven) ||
        judgement->verdict == VERDICT_NONDETERMINISTIC ||
        judgement->verdict == VERDICT_MISSED_INPUT)
        return;
    decide(audit, judgement->outcome == AUDIT_CONFIRMED ? VERB_RELEASE : VERB_REVOKE, write,
           judgement->detail);
    const struct rebuilt *made = judgement->made;
    struct author author = rebuilder;
    author.replaces = made ? labels_for(audit, write->write, made) : NULL;
    if (made && !*write_owner(write->write) &&
        !results_holder(audit->trust, write->write->action, &audit->arena) &&
        !results_put(audit->trust, &made->action, made->result, &author, &err))
        LOG_WARN("rebuild_not_kept", "key", write->write->key, "cause", err.message);
    const Cubby__Event *holder = results_holder(audit->trust, write->write->action, &audit->arena);
    if (judgement->unproven && made && holder && text_equal(holder->write->id, made->write->id))
        record(audit, holder, &varying);
}

static bool is_explained(struct audit *audit, const Cubby__Event *write)
{
    struct restriction restriction = quarantine_of_write(&audit->trust->quarantine, write->write);
    return restriction_revokes(&restriction, write->serial) ||
           (restriction.quarantined && !restriction.named);
}

/* A wrong result is another writer's doing if that one forged a step of this very compile. */
static struct judgement judge_fairly(struct audit *audit, struct judge *judge,
                                     const Cubby__Event *write)
{
    struct judgement judgement = judge_write(judge, write->write);
    AUTO(result_set) causes = {0};
    if (judgement.verdict == VERDICT_TAMPERING)
        blame_add_causes(&causes, audit->trust, write);
    EACH (cause, &causes.members) {
        const Cubby__Event *step = ledger_get(audit->trust->ledger, cause->serial, &audit->arena);
        if (step && rebuild_find(&judge->first, step->write->action) &&
            !text_equal(step->write->writer, write->write->writer))
            judgement.detail = arena_printf(
                &audit->arena,
                "it was built from the step %.12s that %s wrote, which rebuilds have disproved",
                step->write->key, step->write->writer);
    }
    return judgement;
}

static void settle(struct audit *audit, const Cubby__Event *write, struct judgement judgement)
{
    bool strict = audit->trust->set->settings->audit_strict &&
                  !rebuild_has_old_keys(audit->trust, write->write);
    if (audit->auditor->stopping)
        return;
    /* A result that was built from a wrong one is wrong through no fault of its writer. */
    if (judgement.outcome != AUDIT_CONFIRMED && !is_explained(audit, write) &&
        (judgement.outcome != AUDIT_INCONCLUSIVE || (strict && !judgement.unproven)))
        raise_report(audit, write, &judgement);
    show_rebuild(audit, write, &judgement);
    /* What can be neither confirmed nor blamed must not stay for that. */
    audit->replaced |= judgement.unproven;
    if (audit->request->install || judgement.unproven)
        install(audit, write, &judgement);
    record(audit, write, &judgement);
}

static void examine(struct audit *audit, const Cubby__Event *write)
{
    if (!write || result_set_find(&audit->judged, write->write->id, write_owner(write->write)) ||
        result_kind_of(write->write->kind) == KIND_POINTER)
        return;
    result_set_add_write(&audit->judged, write);
    settle(audit, write, judge_fairly(audit, &audit->judge, write));
}

static bool examine_filed(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct audit *audit = context;
    if (placement_of(event->write->placed) == PLACED_SHARED &&
        text_equal(event->write->writer, audit->subject->write->writer))
        examine(audit, ledger_get(audit->trust->ledger, event->serial, &audit->arena));
    return true;
}

/* What is stored under each key of the compile, whoever wrote it, and then whatever else was filed
 * with the compile. A contributor's compile speaks only for that contributor's result. */
static void examine_compile(struct audit *audit)
{
    const Cubby__Write *subject = audit->subject->write;
    if (placement_of(subject->placed) != PLACED_OWN) {
        EACH (made, &audit->judge.first)
            examine(audit, results_holder(audit->trust, made->write->action, &audit->arena));
        if (*subject->origin)
            ledger_walk(
                audit->trust->ledger,
                &(struct ledger_query){WRITES_BY_ORIGIN, subject->origin, .oldest_first = true},
                examine_filed, audit);
    }
    examine(audit, audit->subject);
}

/* A rival of a varying step has the served result's inputs, so it needs no rootfs of its own.
 * True if nondeterminism explains it, which ends its quarantine one way or the other. */
static bool settle_by_layout(struct audit *audit, const Cubby__Event *rival)
{
    const struct rebuilt *made = rebuild_find(&audit->judge.first, rival->write->action);
    if (!made || !*made->write->repeatable)
        return false;
    struct judgement judgement = judge_write(&audit->judge, rival->write);
    if (judgement.outcome != AUDIT_CONFIRMED && !judgement.unproven)
        return false;
    decide(audit, judgement.unproven ? VERB_REVOKE : VERB_RELEASE, rival, BY_LAYOUT);
    record(audit, audit->subject, &varying);
    return true;
}

/* A rival is not served, but would be if it came again once its key is free. */
static struct judgement examine_rival(struct audit *audit, struct judge *judge,
                                      const Cubby__Event *rival)
{
    struct judgement judgement = judge_fairly(audit, judge, rival);
    if (judgement.verdict == VERDICT_TAMPERING && !audit->auditor->stopping)
        quarantine(audit, rival, &judgement);
    record(audit, rival, &judgement);
    return judgement;
}

/* The fault may lie in a step that the rival's writer only fetched. */
static void examine_steps_of_rival(struct audit *audit, struct judge *judge,
                                   const Cubby__Event *rival)
{
    for (size_t i = 0; i < rival->write->n_parents; i++) {
        const Cubby__Event *step =
            write_of_parent(audit->trust, rival->write->parents[i], rival->serial, &audit->arena);
        if (step && !*write_owner(rival->write) &&
            !result_set_find(&audit->judged, step->write->id, "") &&
            rebuild_find(&judge->first, step->write->action))
            examine_rival(audit, judge, step);
    }
}

/* The served result is right for its own inputs. That leaves the question of its rivals. */
static void conclude_rivals(struct audit *audit, const Cubby__Report *report)
{
    enum verdict verdict = VERDICT_UNKNOWN;
    const char *reason = "a worker's rebuild gives the result that is served";
    for (size_t i = 1; i < report->n_sides && verdict == VERDICT_UNKNOWN; i++) {
        const Cubby__Write *write = report->sides[i]->write;
        const Cubby__Event *rival =
            ledger_get(audit->trust->ledger, report->sides[i]->serial, &audit->arena);
        AUTO(judge) judge = {audit->auditor, audit->trust, .subject = write};
        struct error err = {0};
        if (!rival || maker_of(write->made_by) != MADE_BY_CLIENT)
            continue;
        if (settle_by_layout(audit, rival)) {
            verdict = VERDICT_NONDETERMINISTIC;
            reason = BY_LAYOUT;
            decide(audit, VERB_RELEASE, audit->subject, reason);
            break;
        }
        if (!judge_open(&judge, &err))
            continue;
        examine_steps_of_rival(audit, &judge, rival);
        struct judgement judgement = examine_rival(audit, &judge, rival);
        if (judgement.outcome == AUDIT_INCONCLUSIVE)
            continue;
        verdict = judgement.outcome == AUDIT_CONFIRMED ? VERDICT_MISSED_INPUT : judgement.verdict;
        reason =
            judgement.outcome == AUDIT_CONFIRMED
                ? MISSED_INPUT
                : arena_printf(&audit->arena, "%s; as for the other, %s", reason, judgement.detail);
    }
    if (!audit->auditor->stopping)
        reports_conclude(audit->trust, report->number, verdict, reason);
}

void audit_carry_out(struct auditor *auditor, const struct audit_request *request)
{
    struct trust *trust = request->trust;
    AUTO(audit) audit = {
        .auditor = auditor, .request = request, .trust = trust, .report = request->report};
    struct error err = {ERR_NOT_FOUND, .message = "the ledger no longer has it"};
    audit.subject = ledger_get(trust->ledger, request->write, &audit.arena);
    const Cubby__Event *holder =
        audit.subject ? results_holder(trust, audit.subject->write->action, &audit.arena) : NULL;
    if (!request->urgent && (!holder || maker_of(holder->write->made_by) != MADE_BY_CLIENT))
        return;

    if (audit.subject)
        audit.judge = (struct judge){auditor, trust, .subject = audit.subject->write};
    bool rebuilt = audit.subject && judge_open(&audit.judge, &err);
    if (rebuilt)
        examine_compile(&audit);
    else if (audit.subject)
        settle(&audit, audit.subject,
               (struct judgement){AUDIT_INCONCLUSIVE, .detail = err.message});

    const Cubby__Report *report = reports_get(&trust->reports, audit.report, &audit.arena);
    const Cubby__Audit *own =
        rebuilt ? provenance_latest_audit(trust, audit.subject->write, &audit.arena) : NULL;
    if (!report || auditor->stopping)
        return;
    if (own && !audit.faulted && audit_outcome_of(own->outcome) == AUDIT_CONFIRMED)
        conclude_rivals(&audit, report);
    else if (audit.replaced && !audit.faulted)
        reports_conclude(trust, report->number, VERDICT_NONDETERMINISTIC, BY_LAYOUT);
    else
        reports_conclude(trust, report->number, VERDICT_UNKNOWN,
                         arena_printf(&audit.arena, "%s; the audit could not decide: %s",
                                      report->sightings[0]->detail,
                                      own ? own->detail : err.message));
}
