/* cubbyctl reports and report. */
#include "client/ctl/commands.h"

#include "client/ctl/entry_view.h"
#include "client/ctl/evidence.h"
#include "client/ctl/values.h"
#include "common/text.h"
#include "proto/wire/json.h"

#include <inttypes.h>

bool ctl_reports(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    struct arena *arena = arguments->arena;
    AUTO(trust) trust = {.arguments = arguments};
    Cubby__ReportsRequest request = CUBBY__REPORTS_REQUEST__INIT;
    bool open = arguments_get(arguments, "--open"),
         resolved = arguments_get(arguments, "--resolved");
    if (open && resolved)
        return FAIL(err, ERR_INVALID, "give --open or --resolved, not both");
    request.state = open ? "open" : resolved ? "resolved" : "";
    if (!options_page(arguments, &request.before, &request.limit, err))
        return false;
    const Cubby__ReportsResponse *reply =
        trust_call(&trust, "Reports", &request.base, &cubby__reports_response__descriptor, err);
    if (!reply || trust_print_json(&trust, &reply->base))
        return reply;

    struct grid grid = {.arena = arena};
    if (reply->n_reports)
        GRID_ROW(&grid, "ID", "STATE", "OPENED", "TRIGGER", "VERDICT", "SEEN", "KEY", "SOURCE");
    else
        print_line("No %s%sreports.", request.state, *request.state ? " " : "");
    for (size_t i = 0; i < reply->n_reports; i++) {
        const Cubby__Report *report = reply->reports[i];
        GRID_ROW(&grid, shown_number(arena, report->number), report->state,
                 shown_time(arena, report->opened_ms), report->trigger, report->verdict,
                 shown_number(arena, report->count), shown_hash(arena, report->key),
                 report->source);
    }
    grid_print(&grid);
    trust_print_next(reply->next);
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

    print_heading("Seen %s", shown_count(arena, report->count, "time", "times"));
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
    struct grid grid = {.arena = arena, .indent = "  "};
    GRID_ROW(&grid, "PART", has_left ? "SIDE 1" : "", has_right ? right : "");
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
                  : differing ? shown_count(arena, differing, "part differs", "parts differ")
                              : "the same");
    grid_print(&grid);
}

static const char *shown_file(struct arena *arena, const Cubby__File *file)
{
    if (!file || !*file->hash)
        return "absent";
    return arena_printf(arena, "%s %s", shown_hash(arena, file->hash),
                        shown_size(arena, file->size));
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
    struct grid grid = {.arena = arena, .indent = "  "};
    if (diff->n_places)
        GRID_ROW(&grid, "ARCH", "KIND", "SIDE 1", right, "NAME");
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
    print_exposure(arena, details->exposure, details->n_sides ? details->sides[0] : NULL);
}

bool ctl_report(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    AUTO(trust) trust = {.arguments = arguments};
    Cubby__GetReportRequest request = CUBBY__GET_REPORT_REQUEST__INIT;
    if (!value_number("a report's ID", arguments->words.items[0], UINT64_MAX, &request.number, err))
        return false;
    const Cubby__ReportDetails *details =
        trust_call(&trust, "GetReport", &request.base, &cubby__report_details__descriptor, err);
    const char *dir = arguments_get(arguments, "--save");
    struct strings saved = {0};
    if (!details || (dir && !evidence_save(&trust, details, dir, &saved, err)))
        return false;
    if (trust_wants_json(&trust)) {
        json_t *answer = message_to_json(&details->base);
        if (dir)
            json_object_set_new(answer, "saved", json_array());
        EACH (path, &saved)
            json_array_append_new(json_object_get(answer, "saved"), text_json(*path));
        print_json(answer);
        return true;
    }
    print_details(arguments->arena, details);
    if (dir)
        print_heading("Saved");
    EACH (path, &saved)
        print_line("  %s", *path);
    return true;
}
