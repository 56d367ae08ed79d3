/* The methods that show reports: Reports, GetReport and Evidence. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "proto/entry/selection.h"
#include "server/diff/diff.h"
#include "server/trust/blame.h"
#include "server/trust/evidence.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    EVIDENCE_CHUNK = 1 << 20,
    MAX_DIFFS = 6
};

bool admin_reports(struct admin_call *call, struct error *err)
{
    const Cubby__ReportsRequest *request = call->message;
    Cubby__ReportsResponse *reply = call->reply;
    struct reports *reports = &call->trust->reports;
    if (*request->state && !report_state_name(report_state_of(request->state)))
        return FAIL(err, ERR_INVALID, "a report's state is 'open' or 'resolved'");
    struct paging page;
    if (!selection_check_digits(request->digest, err) ||
        !paging_start(&page, call->arena, request->before, request->after, request->limit, err))
        return false;
    reply->open = reports_count_open(reports);
    for (uint64_t i = 0, count = reports_count(reports); i < count; i++) {
        AUTO(arena) arena = {0};
        uint64_t number = request->after ? i + 1 : count - i;
        const Cubby__Report *report = reports_get(reports, number, &arena);
        if (!report || (*request->state && !text_equal(report->state, request->state)) ||
            !selection_names_source(request->source, report->source) ||
            !report_has_digest(report, request->digest))
            continue;
        reply->total++;
        if (paging_wants(&page, number))
            paging_add(&page, number, message_copy(call->arena, &report->base));
    }
    paging_finish(&page);
    EACH (row, &page.rows)
        MESSAGE_ADD(call->arena, reply, reports, row->item);
    reply->next = page.next;
    reply->previous = page.previous;
    return true;
}

struct mapping {
    struct bytes contents;
};

static void mapping_release(struct mapping *mapping)
{
    if (mapping->contents.size)
        munmap((void *)mapping->contents.data, mapping->contents.size);
}

static bool map_evidence(struct trust *trust, const Cubby__File *file, struct mapping *mapping)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    if (!evidence_open(trust, file->hash, &fd, &size, NULL))
        return false;
    const char *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (data != MAP_FAILED)
        mapping->contents = (struct bytes){data, size};
    return data != MAP_FAILED;
}

static const Cubby__File *output_named(const Cubby__Write *write, const char *name)
{
    for (size_t i = 0; i < write->n_outputs; i++)
        if (text_equal(write->outputs[i]->name, name))
            return write->outputs[i];
    return NULL;
}

static void add_diff(struct admin_call *call, const Cubby__File *left, const Cubby__File *right)
{
    Cubby__ReportDetails *reply = call->reply;
    AUTO(mapping) first = {0};
    AUTO(mapping) second = {0};
    if (reply->n_diffs == MAX_DIFFS || (left && right && text_equal(left->hash, right->hash)))
        return;
    Cubby__Diff *diff = message_new(call->arena, &cubby__diff__descriptor);
    if (!left || !right)
        diff->summary = "only one of the results has this file";
    else if (map_evidence(call->trust, left, &first) && map_evidence(call->trust, right, &second))
        diff = diff_files(call->arena, first.contents, second.contents);
    else
        diff->summary = "the files differ, but one of them could not be kept";
    diff->name = left ? left->name : right ? right->name : "";
    MESSAGE_ADD(call->arena, reply, diffs, diff);
}

/* An entry's body, which holds its messages, comes first there and last here. */
static void add_diffs(struct admin_call *call, const Cubby__Write *left, const Cubby__Write *right)
{
    size_t body = result_kind_of(left->kind) != KIND_ACTION;
    for (size_t i = 0; i < left->n_outputs; i++) {
        const Cubby__File *file = left->outputs[(i + body) % left->n_outputs];
        add_diff(call, file, output_named(right, file->name));
    }
    for (size_t i = 0; i < right->n_outputs; i++)
        if (!output_named(left, right->outputs[i]->name))
            add_diff(call, NULL, right->outputs[i]);
}

static void compare_parts(struct admin_call *call, const Cubby__Origin *origin, bool on_left)
{
    Cubby__ReportDetails *reply = call->reply;
    for (size_t i = 0; origin && i < origin->n_toolchain && i < MAX_LISTED; i++) {
        Cubby__Part *part = origin->toolchain[i];
        Cubby__PartComparison *row = NULL;
        for (size_t j = 0; j < reply->n_toolchain; j++)
            row = text_equal(reply->toolchain[j]->name, part->name) ? reply->toolchain[j] : row;
        if (!row) {
            row = message_new(call->arena, &cubby__part_comparison__descriptor);
            row->name = part->name;
            MESSAGE_ADD(call->arena, reply, toolchain, row);
        }
        *(on_left ? &row->left : &row->right) = part;
        row->same = row->left && row->right && text_equal(row->left->hash, row->right->hash);
    }
}

static Cubby__Event event_of(const Cubby__Side *side)
{
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.serial = side->serial;
    event.time_ms = side->time_ms;
    event.what_case = CUBBY__EVENT__WHAT_WRITE;
    event.write = side->write;
    return event;
}

static void add_side(struct admin_call *call, const Cubby__Side *side)
{
    Cubby__ReportDetails *reply = call->reply;
    Cubby__Event event = event_of(side);
    Cubby__Entry *entry = view_entry(call, &event);
    view_add_details(call, entry);
    /* A rebuild that gives the first side again leaves the rival as the one to compare with. */
    if (reply->n_sides && !text_equal(side->write->id, reply->sides[0]->write->id) &&
        (!reply->right_side || maker_of(side->write->made_by) == MADE_BY_REBUILD))
        reply->right_side = (uint32_t)reply->n_sides;
    MESSAGE_ADD(call->arena, reply, sides, entry);
    for (size_t i = 0; i < side->write->n_outputs; i++) {
        AUTO_CLOSE int fd = -1;
        char *hash = side->write->outputs[i]->hash;
        struct strings pinned = {(const char **)reply->pinned, reply->n_pinned, 0};
        if (!strings_have(&pinned, hash) &&
            evidence_open(call->trust, hash, &fd, &(uint64_t){0}, NULL))
            MESSAGE_ADD(call->arena, reply, pinned, hash);
    }
}

/* The first side is the one that was served, which need not be the wrong one. */
static void add_blame(struct admin_call *call)
{
    Cubby__ReportDetails *reply = call->reply;
    AUTO(result_set) causes = {0};
    for (size_t i = 0; i < reply->n_sides; i++) {
        Cubby__Event side = event_of(reply->report->sides[i]);
        bool is_first_wrong = !causes.members.count;
        blame_add_causes(&causes, call->trust, &side);
        if (i && is_first_wrong && causes.members.count) {
            reply->wrong_side = (uint32_t)i;
            reply->wrong_exposure = view_exposure(call, &side, 0);
        }
    }
    EACH (cause, &causes.members)
        view_list(call, cause, &reply->causes, &reply->n_causes);
}

bool admin_get_report(struct admin_call *call, struct error *err)
{
    const Cubby__GetReportRequest *request = call->message;
    Cubby__ReportDetails *reply = call->reply;
    reply->report = reports_get(&call->trust->reports, request->number, call->arena);
    if (!reply->report)
        return FAIL(err, ERR_NOT_FOUND, "there is no report %" PRIu64, request->number);
    for (size_t i = 0; i < reply->report->n_sides; i++)
        add_side(call, reply->report->sides[i]);
    if (!reply->n_sides)
        return true;

    Cubby__Event served = event_of(reply->report->sides[0]);
    reply->exposure = view_exposure(call, &served, 0);
    add_blame(call);
    compare_parts(call, reply->sides[0]->origin, true);
    if (reply->right_side) {
        compare_parts(call, reply->sides[reply->right_side]->origin, false);
        add_diffs(call, reply->sides[0]->write, reply->sides[reply->right_side]->write);
    }
    return true;
}

bool admin_evidence(struct admin_call *call, struct error *err)
{
    const Cubby__EvidenceRequest *request = call->message;
    Cubby__EvidenceResponse *reply = call->reply;
    AUTO_CLOSE int fd = -1;
    if (!evidence_open(call->trust, request->hash, &fd, &reply->size, err))
        return false;
    char *chunk = arena_alloc(call->arena, EVIDENCE_CHUNK);
    ssize_t got = pread(fd, chunk, EVIDENCE_CHUNK, (off_t)request->offset);
    if (got < 0)
        return FAIL_ERRNO(err, "cannot read the file %s", request->hash);
    reply->data = field_of((struct bytes){chunk, (size_t)got});
    return true;
}
