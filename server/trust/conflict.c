#include "server/trust/conflict.h"

#include "common/log.h"
#include "common/text.h"
#include "server/diff/results.h"
#include "server/trust/decisions.h"
#include "server/trust/nondeterminism.h"
#include "server/trust/provenance.h"

/* Every key covers the toolchain, so two that differ cannot both be true. */
static const char *contradicted_part(const Cubby__Origin *left, const Cubby__Origin *right)
{
    for (size_t i = 0; left && right && i < left->n_toolchain; i++)
        for (size_t j = 0; j < right->n_toolchain; j++) {
            const Cubby__Part *one = left->toolchain[i], *other = right->toolchain[j];
            if (text_equal(one->name, other->name) && !text_equal(one->hash, other->hash) &&
                !text_equal(one->name, "architectures"))
                return one->name;
        }
    return NULL;
}

static void judge(struct trust *trust, struct finding *finding, struct arena *arena)
{
    const Cubby__Write *first = finding->served->write, *second = finding->rival->write;
    const char *part = contradicted_part(provenance_origin(trust, first, arena),
                                         provenance_origin(trust, second, arena));
    if (maker_of(first->made_by) == MADE_BY_WORKER && maker_of(second->made_by) == MADE_BY_WORKER) {
        finding->verdict = VERDICT_NONDETERMINISTIC;
        finding->reason = "workers ran the same action twice, with different results";
    } else if (part && !finding->untrusted) {
        finding->verdict = VERDICT_TAMPERING;
        finding->reason = arena_printf(
            arena, "the writers claim one key, but differ in %s, which every key covers", part);
    }
}

void conflict_handle(struct trust *trust, const Cubby__Event *served, const Cubby__Event *rival,
                     bool for_contributor)
{
    AUTO(arena) arena = {0};
    const Cubby__Write *first = served->write, *second = rival->write;
    if (results_are_alike(trust->ns->store, first, second))
        return;
    struct finding finding = {
        .trigger = TRIGGER_CONFLICT,
        .by = second->writer,
        .detail = arena_printf(&arena, "%s%s has another result than %s for the key %.12s",
                               maker_of(second->made_by) == MADE_BY_WORKER ? "a worker of " : "",
                               second->writer, first->writer, first->key),
        .served = served,
        .rival = rival,
        /* A worker's word against a client's is evidence, whoever asked for it. */
        .untrusted =
            *write_owner(second) || (for_contributor && maker_of(first->made_by) != MADE_BY_CLIENT),
        .wants_audit = true,
    };
    judge(trust, &finding, &arena);
    struct other_compile other = other_compile_of(trust, first, second, &arena);
    if (finding.verdict == VERDICT_UNKNOWN && nondeterminism_explains(trust, first, &other)) {
        nondeterminism_follow_up(trust, &finding);
        return;
    }
    metrics_add(trust->ns->metrics, METRIC_RESULT_CONFLICTS, 1);
    LOG_WARN("results_conflict", "namespace", trust->ns->name, "action", first->action,
             "first_writer", first->writer, "second_writer", second->writer);

    bool contested_before = quarantine_of_write(&trust->quarantine, first).quarantined;
    struct decision decision = {VERB_QUARANTINE, .note = finding.detail,
                                .report = reports_add_finding(trust, &finding), .write = served};
    if (finding.untrusted || contested_before)
        return;
    decision_enforce(trust, &decision);
    /* The rival is not served, but what its writer builds from it would be. */
    decision.write = rival;
    if (maker_of(second->made_by) == MADE_BY_CLIENT)
        decision_enforce(trust, &decision);
}
