/* cubbyctl reports and report. */
#include "client/ctl/commands.h"

#include "client/ctl/entry_view.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/json.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_FILE_NAME = 100
};

bool cmd_reports(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    Cubby__ReportsRequest request = CUBBY__REPORTS_REQUEST__INIT;
    bool open = arguments_get(&ctl->args, "--open"),
         resolved = arguments_get(&ctl->args, "--resolved");
    if (open && resolved)
        return FAIL(err, ERR_INVALID, "give --open or --resolved, not both");
    request.state = open ? "open" : resolved ? "resolved" : "";
    if (!arguments_filter(&ctl->args, "--source", &request.source, err) ||
        !arguments_filter(&ctl->args, "--digest", &request.digest, err) ||
        !arguments_page(&ctl->args, &request.before, &request.after, &request.limit, err))
        return false;
    const Cubby__ReportsResponse *reply = ctl_call(
        ctl, "Reports", &request.base, &cubby__reports_response__descriptor, ctl->arena, err);
    if (!reply || ctl_print_json(ctl, &reply->base))
        return reply;

    struct grid grid = {arena, .headings = LIST("ID", "STATE", "OPENED", "TRIGGER", "VERDICT",
                                                "SEEN", "KEY", "SOURCE")};
    if (!reply->n_reports)
        print_line("No %s%sreports.", request.state, *request.state ? " " : "");
    for (size_t i = 0; i < reply->n_reports; i++) {
        const Cubby__Report *report = reply->reports[i];
        GRID_ROW(&grid, text_number(arena, report->number), report->state,
                 shown_time(arena, report->opened_ms), report->trigger, report->verdict,
                 text_number(arena, report->count), shown_hash(arena, report->key), report->source);
    }
    grid_print(&grid);
    print_pages(text_count(arena, reply->total, "report", "reports"), reply->previous, reply->next);
    return true;
}

static void print_summary(struct arena *arena, const Cubby__Report *report)
{
    struct grid grid = {.arena = arena};
    grid_field(&grid, "report", "%" PRIu64, report->number);
    grid_field(&grid, "state", "%s%s%s%s", report->state, *report->resolved_by ? " by " : "",
               report->resolved_by, report->audit_pending ? "; an audit is pending" : "");
    grid_field(&grid, "note", "%s", report->note);
    grid_field(&grid, "verdict", "%s", report->verdict);
    grid_field(&grid, "reason", "%s", report->reason);
    grid_field(&grid, "trigger", "%s", report->trigger);
    grid_field(&grid, "source", "%s", report->source);
    grid_field(&grid, "key", "%s", report->key);
    grid_field(&grid, "opened", "%s", shown_time(arena, report->opened_ms));
    grid_field(&grid, "updated", "%s", shown_time(arena, report->updated_ms));
    grid_print(&grid);

    print_heading("Seen %s", text_count(arena, report->count, "time", "times"));
    grid = (struct grid){.arena = arena, .indent = "  "};
    for (size_t i = 0; i < report->n_sightings; i++) {
        const Cubby__Sighting *seen = report->sightings[i];
        GRID_ROW(&grid, shown_time(arena, seen->time_ms), seen->trigger, seen->by, seen->detail);
    }
    grid_print(&grid);
}

static const char *shown_part(struct arena *arena, const Cubby__Part *part)
{
    return part ? arena_printf(arena, "%s %s", shown_hash(arena, part->hash), part->version)
                : "absent";
}

static void print_comparison(struct arena *arena, const Cubby__ReportDetails *details,
                             const char *right)
{
    if (!details->n_toolchain)
        return;
    size_t differing = 0;
    bool has_left = false, has_right = false;
    for (size_t i = 0; i < details->n_toolchain; i++) {
        has_left |= details->toolchain[i]->left != NULL;
        has_right |= details->toolchain[i]->right != NULL;
    }
    struct grid grid = {arena, "  ",
                        .headings = LIST("PART", has_left ? "SIDE 1" : "", has_right ? right : "")};
    for (size_t i = 0; i < details->n_toolchain; i++) {
        const Cubby__PartComparison *part = details->toolchain[i];
        differing += !part->same;
        GRID_ROW(&grid, part->name, has_left ? shown_part(arena, part->left) : "",
                 !has_right   ? ""
                 : part->same ? "same"
                              : shown_part(arena, part->right));
    }
    print_heading("Fingerprints: %s",
                  !has_left || !has_right ? "known for one side only"
                  : differing ? text_count(arena, differing, "part differs", "parts differ")
                              : "the same");
    grid_print(&grid);
}

static const char *shown_file(struct arena *arena, const Cubby__File *file)
{
    return file && *file->hash ? text_size(arena, file->size) : "absent";
}

static void print_lines(struct arena *arena, const Cubby__Diff__Place *place)
{
    size_t left = place->n_left_lines, right = place->n_right_lines;
    if (!left && !right)
        return;
    print_heading("  %s %s %s", place->arch, place->kind, place->name);
    struct grid grid = {.arena = arena, .indent = "    "};
    for (size_t i = 0; i < left || i < right; i++) {
        const char *ours = text_replace(arena, i < left ? place->left_lines[i] : "", "\t", " "),
                   *theirs = text_replace(arena, i < right ? place->right_lines[i] : "", "\t", " ");
        GRID_ROW(&grid, ours, text_equal(ours, theirs) ? "" : "|", theirs);
    }
    grid_print(&grid);
}

static void print_diff(struct arena *arena, const Cubby__Diff *diff, const char *right)
{
    print_heading("Diff of %s: %s", shown_file_name(arena, diff->name), diff->summary);
    struct grid grid = {arena, "  ", .headings = LIST("ARCH", "KIND", "SIDE 1", right, "NAME")};
    for (size_t i = 0; i < diff->n_places; i++) {
        const Cubby__Diff__Place *place = diff->places[i];
        GRID_ROW(&grid, place->arch, place->kind, shown_file(arena, place->left),
                 place->same ? "same" : shown_file(arena, place->right), place->name);
    }
    grid_print(&grid);
    if (diff->places_left_out)
        print_line("  and %" PRIu64 " more", diff->places_left_out);
    for (size_t i = 0; i < diff->n_places; i++)
        print_lines(arena, diff->places[i]);
}

static void print_details(struct arena *arena, const Cubby__ReportDetails *details)
{
    const char *right = arena_printf(arena, "SIDE %" PRIu32, details->right_side + 1);
    if (details->report)
        print_summary(arena, details->report);
    print_causes(arena, details->causes, details->n_causes);
    for (size_t i = 0; i < details->n_sides; i++) {
        bool rebuilt = text_equal(entry_write(arena, details->sides[i])->made_by, "rebuild");
        print_heading("Side %zu: %s", i + 1,
                      !i        ? "the result that was served"
                      : rebuilt ? "a worker's rebuild"
                                : "a rival result");
        print_entry(arena, details->sides[i], "  ");
    }
    print_comparison(arena, details, right);
    for (size_t i = 0; i < details->n_diffs; i++)
        print_diff(arena, details->diffs[i], right);
    if (details->wrong_side >= details->n_sides)
        return;
    if (details->wrong_side)
        print_heading("The rest is about side %" PRIu32 ", which is the wrong one.",
                      details->wrong_side + 1);
    print_exposure(arena, details->wrong_side ? details->wrong_exposure : details->exposure,
                   details->sides[details->wrong_side], 0);
}

/* A file's name is its writer's choice, and the writer is under suspicion. */
static const char *safe_name(struct arena *arena, const char *claimed)
{
    char *name = arena_printf(arena, "%.*s", MAX_FILE_NAME, shown_or(path_base(claimed), "file"));
    for (char *at = name; *at; at++)
        if (!text_is_word_char(*at) && (at == name || !strchr(".-+", *at)))
            *at = '_';
    return name;
}

static bool download(struct ctl *ctl, const Cubby__File *file, const char *path, struct error *err)
{
    AUTO(atomic_file) out = {0};
    Cubby__EvidenceRequest request = CUBBY__EVIDENCE_REQUEST__INIT;
    struct hasher hasher;
    request.hash = file->hash;
    hasher_start(&hasher);
    if (!atomic_file_open(&out, path, 0666, err))
        return false;
    while (request.offset < file->size) {
        AUTO(arena) scratch = {0};
        const Cubby__EvidenceResponse *piece = ctl_call(
            ctl, "Evidence", &request.base, &cubby__evidence_response__descriptor, &scratch, err);
        if (!piece || !fd_write_all(out.fd, field_bytes(piece->data), err))
            return false;
        if (!piece->data.len)
            break;
        hasher_add(&hasher, piece->data.data, piece->data.len);
        request.offset += piece->data.len;
    }
    struct digest digest = hasher_finish(&hasher);
    if (!text_equal(digest_hex(&digest).text, file->hash))
        return FAIL(err, ERR_CORRUPT, "what the server sent for %s does not have the SHA-256 %s",
                    path, file->hash);
    return atomic_file_commit(&out, err);
}

static bool is_pinned(const Cubby__ReportDetails *details, const char *hash)
{
    for (size_t i = 0; i < details->n_pinned; i++)
        if (text_equal(details->pinned[i], hash))
            return true;
    return false;
}

/* Writes DIR/sideN/NAME for each file that the report pins, and adds the paths to `saved`. */
static bool save_evidence(struct ctl *ctl, const Cubby__ReportDetails *details, const char *dir,
                          struct strings *saved, struct error *err)
{
    struct arena *arena = ctl->arena;
    if (!*dir)
        return FAIL(err, ERR_INVALID, "--save needs a folder");
    for (size_t side = 0; side < details->n_sides; side++) {
        const Cubby__Write *write = entry_write(arena, details->sides[side]);
        const char *folder = path_join(arena, dir, arena_printf(arena, "side%zu", side + 1));
        for (size_t i = 0; i < write->n_outputs; i++) {
            const Cubby__File *file = write->outputs[i];
            if (!is_pinned(details, file->hash))
                continue;
            const char *path =
                path_join(arena, folder, safe_name(arena, shown_file_name(arena, file->name)));
            if (strings_have(saved, path))
                path = arena_printf(arena, "%s~%zu", path, i + 1);
            if (!dir_make(folder, 0777, err) || !download(ctl, file, path, err))
                return false;
            strings_push(arena, saved, path);
        }
    }
    return saved->count || FAIL(err, ERR_NOT_FOUND, "the server keeps no file for this report");
}

bool cmd_report(struct ctl *ctl, struct error *err)
{
    Cubby__GetReportRequest request = CUBBY__GET_REPORT_REQUEST__INIT;
    if (!arguments_report(&ctl->args, &request.number, err))
        return false;
    const Cubby__ReportDetails *details = ctl_call(
        ctl, "GetReport", &request.base, &cubby__report_details__descriptor, ctl->arena, err);
    const char *dir = arguments_get(&ctl->args, "--save");
    struct strings saved = {0};
    if (!details || (dir && !save_evidence(ctl, details, dir, &saved, err)))
        return false;
    if (ctl->json) {
        json_t *answer = message_to_json(&details->base);
        if (dir)
            json_object_set_new(answer, "saved", json_array());
        EACH (path, &saved)
            json_array_append_new(json_object_get(answer, "saved"), text_json(*path));
        print_json(answer);
        return true;
    }
    print_details(ctl->arena, details);
    if (dir)
        print_heading("Saved");
    EACH (path, &saved)
        print_line("  %s", *path);
    return true;
}
