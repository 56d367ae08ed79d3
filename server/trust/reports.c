#include "server/trust/reports.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/entry/result_id.h"
#include "server/trust/evidence.h"

#include <inttypes.h>

enum {
    MAX_SIGHTINGS = 20,
    MAX_SIDES = 5, /* The last is kept for a rebuild. */
    MAX_OPEN_UNTRUSTED = 50,
    MAX_NUMBER_GAP = 1 << 20,
};

bool report_is_open(const Cubby__Report *report)
{
    return report_state_of(report->state) == REPORT_OPEN;
}

static Cubby__Report *unpack(struct reports *reports, uint64_t number, struct arena *arena)
{
    if (!number || number > reports->packed.count || !reports->packed.items[number - 1].size)
        return NULL;
    return message_unpack(arena, &cubby__report__descriptor,
                          buf_bytes(&reports->packed.items[number - 1]), NULL);
}

static uint64_t number_in(const struct table *table, const char *name)
{
    return (uintptr_t)table_get(table, bytes_of(name));
}

static void set_number(struct reports *reports, struct table *table, const char *name,
                       uint64_t number)
{
    if (!number)
        table_remove(table, bytes_of(name));
    else if (number_in(table, name) != number)
        table_put(table, bytes_of(arena_strdup(&reports->arena, name)), (void *)(uintptr_t)number);
}

void reports_remember(struct reports *reports, const Cubby__Report *report)
{
    if (!report->number || report->number > reports->packed.count + MAX_NUMBER_GAP)
        return;
    AUTO(arena) arena = {0};
    const Cubby__Report *before = unpack(reports, report->number, &arena);
    int change = report_is_open(report) - (before && report_is_open(before));
    reports->open += (size_t)change;
    if (change && report->n_sightings) {
        const char *opener = report->sightings[0]->by;
        set_number(reports, &reports->by_opener, opener,
                   number_in(&reports->by_opener, opener) + (uint64_t)change);
    }
    if (!before)
        set_number(reports, &reports->by_subject, report->subject, report->number);
    if (!before && report->n_sides && trigger_of(report->trigger) != TRIGGER_CORRUPTION &&
        !*write_owner(report->sides[0]->write))
        set_number(reports, &reports->by_subject, report->sides[0]->write->id, report->number);

    while (reports->packed.count < report->number)
        PUSH(&reports->arena, &reports->packed, (struct buf){0});
    struct buf *packed = &reports->packed.items[report->number - 1];
    buf_clear(packed);
    message_pack(&report->base, packed);
}

static bool save(struct trust *trust, Cubby__Report *report, struct error *err)
{
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_REPORT;
    event.report = report;
    report->updated_ms = clock_wall_ms();
    if (!ledger_append(trust->ledger, &event, err)) {
        LOG_ERROR("report_not_saved", "cause", err->message);
        return false;
    }
    reports_remember(&trust->reports, report);
    return true;
}

/* A step and its manifest have the same object, and so does a wrong one filed under many keys. */
static const char *subject_of(const struct finding *finding, struct arena *arena)
{
    if (finding->subject)
        return finding->subject;
    const Cubby__Write *write = finding->served->write;
    const Cubby__File *file = result_main_file(write);
    const char *subject = file && file->size && result_kind_of(write->kind) != KIND_ACTION
                              ? arena_printf(arena, "file %s", file->hash)
                              : arena_printf(arena, "action %s", write->action);
    return *write_owner(write) ? arena_printf(arena, "%s of %s", subject, write->writer) : subject;
}

static Cubby__Report *open_one(struct reports *reports, uint64_t number, struct arena *arena)
{
    Cubby__Report *report = unpack(reports, number, arena);
    return report && report_is_open(report) ? report : NULL;
}

static Cubby__Report *to_join(struct trust *trust, const struct finding *finding,
                              struct arena *arena)
{
    struct reports *reports = &trust->reports;
    Cubby__Report *report = open_one(reports, finding->report, arena);
    if (!report)
        report =
            open_one(reports, number_in(&reports->by_subject, subject_of(finding, arena)), arena);
    if (report || finding->subject)
        return report;
    const Cubby__Write *write = finding->served->write;
    report = open_one(reports, quarantine_of_write(&trust->quarantine, write).report, arena);
    for (size_t i = 0; !report && i < write->n_parents; i++)
        report = open_one(reports, number_in(&reports->by_subject, write->parents[i]), arena);
    return report;
}

static Cubby__Report *start(struct reports *reports, const struct finding *finding,
                            struct arena *arena)
{
    Cubby__Report *report = message_new(arena, &cubby__report__descriptor);
    report->number = reports->packed.count + 1;
    report->subject = (char *)subject_of(finding, arena);
    report->trigger = trigger_name(finding->trigger);
    report->verdict = verdict_name(VERDICT_UNKNOWN);
    report->reason = (char *)finding->detail;
    report->state = report_state_name(REPORT_OPEN);
    report->opened_ms = clock_wall_ms();
    if (finding->served) {
        report->key = finding->served->write->key;
        report->source = finding->served->write->source;
    }
    return report;
}

/* The sides are results for one key. Those of other keys show as sightings. */
static bool add_side(Cubby__Report *report, const Cubby__Event *event, struct arena *arena)
{
    if (!event ||
        report->n_sides >= (size_t)MAX_SIDES - (maker_of(event->write->made_by) != MADE_BY_REBUILD))
        return false;
    for (size_t i = 0; i < report->n_sides; i++) {
        const Cubby__Write *known = report->sides[i]->write;
        if (!text_equal(known->action, event->write->action) ||
            (text_equal(known->id, event->write->id) &&
             (maker_of(known->made_by) == MADE_BY_REBUILD ||
              maker_of(event->write->made_by) != MADE_BY_REBUILD)))
            return false;
    }
    Cubby__Side *side = message_new(arena, &cubby__side__descriptor);
    side->serial = event->serial;
    side->time_ms = event->time_ms;
    side->write = event->write;
    MESSAGE_APPEND(arena, report, sides, side);
    return true;
}

static bool add_sighting(Cubby__Report *report, const struct finding *finding, struct arena *arena)
{
    if (report->n_sightings == MAX_SIGHTINGS)
        return false;
    for (size_t i = 0; i < report->n_sightings; i++)
        if (text_equal(report->sightings[i]->by, finding->by) &&
            text_equal(report->sightings[i]->detail, finding->detail))
            return false;
    Cubby__Sighting *sighting = message_new(arena, &cubby__sighting__descriptor);
    sighting->time_ms = clock_wall_ms();
    sighting->trigger = trigger_name(finding->trigger);
    sighting->by = (char *)finding->by;
    sighting->detail = (char *)finding->detail;
    MESSAGE_APPEND(arena, report, sightings, sighting);
    return true;
}

/* "unknown" never replaces what is known. */
static bool judge(Cubby__Report *report, enum verdict verdict, const char *reason)
{
    if (!reason || (verdict == VERDICT_UNKNOWN && verdict_of(report->verdict) != VERDICT_UNKNOWN) ||
        text_equal(report->reason, reason))
        return false;
    report->verdict = verdict_name(verdict);
    report->reason = (char *)reason;
    return true;
}

struct changes {
    bool report, served, rival, audit;
};

static Cubby__Report *file(struct trust *trust, const struct finding *finding, struct arena *arena,
                           struct changes *changes)
{
    struct reports *reports = &trust->reports;
    struct error err = {0};
    HOLD(&reports->lock);
    Cubby__Report *report = to_join(trust, finding, arena);
    if ((changes->report = !report)) {
        if (finding->untrusted && number_in(&reports->by_opener, finding->by) >= MAX_OPEN_UNTRUSTED)
            return NULL;
        report = start(reports, finding, arena);
    }
    report->count++;
    changes->served = !report->n_sides && add_side(report, finding->served, arena);
    changes->rival = add_side(report, finding->rival, arena);
    bool sighted = add_sighting(report, finding, arena);
    bool judged =
        (changes->report || changes->rival || verdict_of(report->verdict) == VERDICT_UNKNOWN) &&
        judge(report, finding->verdict, finding->reason);
    changes->audit = finding->wants_audit && trust->set->audits.served &&
                     verdict_of(report->verdict) == VERDICT_UNKNOWN && (sighted || changes->rival);
    report->audit_pending |= changes->audit;

    /* Mere repeats are written ever more rarely, so that nobody can fill the log with them. */
    if (changes->rival || sighted || judged || !(report->count & (report->count - 1)))
        return save(trust, report, &err) ? report : NULL;
    reports_remember(reports, report);
    return report;
}

uint64_t reports_add_finding(struct trust *trust, const struct finding *finding)
{
    AUTO(arena) arena = {0};

    struct changes changes = {0};
    const Cubby__Report *report = file(trust, finding, &arena, &changes);
    if (!report)
        return 0;
    const Cubby__Write *served = finding->served ? finding->served->write : NULL;
    bool own = served && (*write_owner(served) ||
                          (finding->untrusted && text_equal(served->writer, finding->by)));
    if (changes.served)
        evidence_pin(trust, served, own);
    if (changes.rival)
        evidence_pin(trust, finding->rival->write, own || finding->untrusted);
    if (changes.audit)
        audit_queue_ask(trust, finding->served->serial, report->number);
    if (changes.report) {
        metrics_add(trust->ns->metrics, METRIC_REPORTS, 1);
        LOG_WARN("report_opened", "namespace", trust->ns->name, "report",
                 arena_printf(&arena, "%" PRIu64, report->number), "trigger", report->trigger,
                 "key", report->key, "detail", finding->detail);
        webhook_announce(&trust->set->webhook, trust->ns->name, report);
    }
    return report->number;
}

static const Cubby__Report *file_rebuild(struct trust *trust, uint64_t number,
                                         const Cubby__Event *rebuilt, struct arena *arena)
{
    struct error err = {0};
    HOLD(&trust->reports.lock);
    Cubby__Report *report = unpack(&trust->reports, number, arena);
    return report && add_side(report, rebuilt, arena) && save(trust, report, &err) ? report : NULL;
}

void reports_add_rebuild(struct trust *trust, uint64_t number, const Cubby__Event *rebuilt)
{
    AUTO(arena) arena = {0};
    const Cubby__Report *report = file_rebuild(trust, number, rebuilt, &arena);
    if (report)
        evidence_pin(trust, rebuilt->write, *write_owner(report->sides[0]->write));
}

void reports_conclude(struct trust *trust, uint64_t number, enum verdict verdict,
                      const char *reason)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    HOLD(&trust->reports.lock);
    Cubby__Report *report = unpack(&trust->reports, number, &arena);
    if (!report || !(judge(report, verdict, reason) || report->audit_pending))
        return;
    report->audit_pending = false;
    save(trust, report, &err);
}

bool reports_resolve(struct trust *trust, uint64_t number, const char *actor, const char *note,
                     struct error *err)
{
    AUTO(arena) arena = {0};
    HOLD(&trust->reports.lock);
    Cubby__Report *report = unpack(&trust->reports, number, &arena);
    if (!report)
        return FAIL(err, ERR_NOT_FOUND, "there is no report %" PRIu64, number);
    if (!report_is_open(report))
        return FAIL(err, ERR_INVALID, "%s has resolved report %" PRIu64 " already",
                    report->resolved_by, number);
    report->state = report_state_name(REPORT_RESOLVED);
    report->resolved_by = (char *)actor;
    report->note = (char *)note;
    return save(trust, report, err);
}

Cubby__Report *reports_get(struct reports *reports, uint64_t number, struct arena *arena)
{
    HOLD(&reports->lock);
    return unpack(reports, number, arena);
}

uint64_t reports_count(struct reports *reports)
{
    HOLD(&reports->lock);
    return reports->packed.count;
}

size_t reports_count_open(struct reports *reports)
{
    HOLD(&reports->lock);
    return reports->open;
}

uint64_t reports_about(struct reports *reports, const char *id)
{
    HOLD(&reports->lock);
    return number_in(&reports->by_subject, id);
}

void reports_release(struct reports *reports)
{
    EACH (packed, &reports->packed)
        buf_release(packed);
    table_release(&reports->by_subject);
    table_release(&reports->by_opener);
    arena_release(&reports->arena);
}
