/* The methods that show reports: Reports, GetReport and Evidence. */
#include "server/admin/methods.h"

#include "common/text.h"
#include "server/diff/diff.h"
#include "server/trust/evidence.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    EVIDENCE_PIECE = 1 << 20,
    MAX_DIFFS = 6
};

bool admin_reports(struct inquiry *inquiry, struct error *err)
{
    const Cubby__ReportsRequest *request = inquiry->message;
    Cubby__ReportsResponse *reply = inquiry->reply;
    struct reports *reports = &inquiry->ns->trust->reports;
    if (!text_matches(request->state, LIST("", "open", "resolved")))
        return FAIL(err, ERR_INVALID, "a report's state is 'open' or 'resolved'");
    uint64_t count = reports_count(reports);
    reply->open = reports_open(reports);
    for (uint64_t number = request->before && request->before <= count ? request->before - 1
                                                                       : count;
         number && !reply->next; number--) {
        AUTO(arena) arena = {0};
        Cubby__Report *report = reports_get(reports, number, &arena);
        if (!report || (*request->state && !text_equal(report->state, request->state)))
            continue;
        if (reply->n_reports == page_size(request->limit))
            reply->next = number + 1;
        else
            MESSAGE_ADD(inquiry->arena, reply, reports,
                        copy_message(inquiry->arena, &report->base));
    }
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

static bool map_evidence(struct namespace *ns, const Cubby__File *file, struct mapping *mapping)
{
    AUTO_CLOSE int fd = -1;
    struct stat status;
    if (!evidence_open(ns, file->hash, &fd, NULL) || fstat(fd, &status) != 0)
        return false;
    size_t size = (size_t)status.st_size;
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

static void add_diff(struct inquiry *inquiry, const Cubby__File *left, const Cubby__File *right)
{
    Cubby__ReportDetails *reply = inquiry->reply;
    AUTO(mapping) first = {0};
    AUTO(mapping) second = {0};
    if (reply->n_diffs == MAX_DIFFS || (left && right && text_equal(left->hash, right->hash)))
        return;
    Cubby__Diff *diff = message_new(inquiry->arena, &cubby__diff__descriptor);
    if (!left || !right)
        diff->summary = "only one of the results has this file";
    else if (map_evidence(inquiry->ns, left, &first) && map_evidence(inquiry->ns, right, &second))
        diff = diff_files(inquiry->arena, first.contents, second.contents);
    else
        diff->summary = "the files differ, but one of them could not be kept";
    diff->name = left ? left->name : right ? right->name : "";
    MESSAGE_ADD(inquiry->arena, reply, diffs, diff);
}

/* An entry's body, which holds its messages, comes first there and last here. */
static void add_diffs(struct inquiry *inquiry, const Cubby__Write *left, const Cubby__Write *right)
{
    size_t body = !text_equal(left->kind, "action");
    for (size_t i = 0; i < left->n_outputs; i++) {
        const Cubby__File *file = left->outputs[(i + body) % left->n_outputs];
        add_diff(inquiry, file, output_named(right, file->name));
    }
    for (size_t i = 0; i < right->n_outputs; i++)
        if (!output_named(left, right->outputs[i]->name))
            add_diff(inquiry, NULL, right->outputs[i]);
}

static void compare_parts(struct inquiry *inquiry, const Cubby__Origin *origin, bool on_left)
{
    Cubby__ReportDetails *reply = inquiry->reply;
    for (size_t i = 0; origin && i < origin->n_toolchain && i < MAX_LISTED; i++) {
        Cubby__Part *part = origin->toolchain[i];
        Cubby__PartComparison *row = NULL;
        for (size_t j = 0; j < reply->n_toolchain; j++)
            row = text_equal(reply->toolchain[j]->name, part->name) ? reply->toolchain[j] : row;
        if (!row) {
            row = message_new(inquiry->arena, &cubby__part_comparison__descriptor);
            row->name = part->name;
            MESSAGE_ADD(inquiry->arena, reply, toolchain, row);
        }
        *(on_left ? &row->left : &row->right) = part;
        row->same = row->left && row->right && text_equal(row->left->hash, row->right->hash);
    }
}

static void add_side(struct inquiry *inquiry, const Cubby__Side *side)
{
    Cubby__ReportDetails *reply = inquiry->reply;
    Cubby__Entry *entry = view_entry(inquiry, side->serial, side->time_ms, side->write);
    view_add_details(inquiry, entry);
    /* A rebuild that gives the first side again leaves the rival as the one to compare with. */
    if (reply->n_sides && !text_equal(side->write->id, reply->sides[0]->write->id) &&
        (!reply->right_side || text_equal(side->write->made_by, "rebuild")))
        reply->right_side = (uint32_t)reply->n_sides;
    MESSAGE_ADD(inquiry->arena, reply, sides, entry);
    for (size_t i = 0; i < side->write->n_outputs; i++) {
        AUTO_CLOSE int fd = -1;
        char *hash = side->write->outputs[i]->hash;
        struct strings pinned = {(const char **)reply->pinned, reply->n_pinned, 0};
        if (!strings_have(&pinned, hash) && evidence_open(inquiry->ns, hash, &fd, NULL))
            MESSAGE_ADD(inquiry->arena, reply, pinned, hash);
    }
}

bool admin_get_report(struct inquiry *inquiry, struct error *err)
{
    const Cubby__GetReportRequest *request = inquiry->message;
    Cubby__ReportDetails *reply = inquiry->reply;
    reply->report = reports_get(&inquiry->ns->trust->reports, request->number, inquiry->arena);
    if (!reply->report)
        return FAIL(err, ERR_NOT_FOUND, "there is no report %" PRIu64, request->number);
    for (size_t i = 0; i < reply->report->n_sides; i++)
        add_side(inquiry, reply->report->sides[i]);
    if (!reply->n_sides)
        return true;

    reply->exposure = view_exposure(inquiry, reply->sides[0]);
    compare_parts(inquiry, reply->sides[0]->origin, true);
    if (reply->right_side) {
        compare_parts(inquiry, reply->sides[reply->right_side]->origin, false);
        add_diffs(inquiry, reply->sides[0]->write, reply->sides[reply->right_side]->write);
    }
    return true;
}

bool admin_evidence(struct inquiry *inquiry, struct error *err)
{
    const Cubby__EvidenceRequest *request = inquiry->message;
    Cubby__EvidenceResponse *reply = inquiry->reply;
    AUTO_CLOSE int fd = -1;
    struct stat status;
    if (!evidence_open(inquiry->ns, request->hash, &fd, err))
        return false;
    char *piece = arena_alloc(inquiry->arena, EVIDENCE_PIECE);
    ssize_t got = pread(fd, piece, EVIDENCE_PIECE, (off_t)request->offset);
    if (got < 0 || fstat(fd, &status) != 0)
        return FAIL_ERRNO(err, "cannot read the file %s", request->hash);
    reply->data = field_of((struct bytes){piece, (size_t)got});
    reply->size = (uint64_t)status.st_size;
    return true;
}
