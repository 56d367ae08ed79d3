/* The commands that change what is served, or ask for a rebuild. */
#include "client/ctl/commands.h"

#include "client/ctl/entry_view.h"
#include "client/ctl/trust.h"
#include "client/ctl/values.h"
#include "common/clock.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_POLL_MS = 50,
    LAST_POLL_MS = 1000,
    DEFAULT_WAIT_MS = 60 * 60 * 1000,
};

static const Cubby__ActResponse *act(struct trust *trust, const char *verb,
                                     Cubby__Selection *selection, uint64_t report,
                                     struct error *err)
{
    const struct arguments *arguments = trust->arguments;
    const char *note = arguments_get(arguments, "--note");
    Cubby__ActRequest request = CUBBY__ACT_REQUEST__INIT;
    request.verb = arena_strdup(arguments->arena, verb);
    request.note = arena_strdup(arguments->arena, note ? note : "");
    request.selection = selection;
    request.report = report;
    request.dry_run = arguments_get(arguments, "--dry-run") != NULL;
    return trust_call(trust, "Act", &request.base, &cubby__act_response__descriptor, err);
}

static void print_effect(struct arena *arena, const char *done, const Cubby__ActResponse *reply)
{
    const char *count = shown_count(arena, reply->count, "entry", "entries");
    if (reply->derived)
        print_line("%s %s, and %" PRIu64 " built from %s.", done, count, reply->derived,
                   reply->count == 1 ? "it" : "them");
    else
        print_line("%s %s.", done, count);
    if (!reply->count && !reply->derived)
        return;
    print_entries(arena, reply->entries, reply->n_entries, reply->count + reply->derived, "  ");
    print_readers(arena, reply->readers, reply->n_readers, reply->reader_count);
}

static bool change(const struct arguments *arguments, const char *verb, const char *done,
                   struct error *err)
{
    AUTO(trust) trust = {.arguments = arguments};
    Cubby__Selection *selection = options_selection(arguments, err);
    const Cubby__ActResponse *reply = selection ? act(&trust, verb, selection, 0, err) : NULL;
    if (!reply || trust_print_json(&trust, &reply->base))
        return reply;
    print_effect(arguments->arena, done, reply);
    if (!reply->count && arguments_get(arguments, "--part"))
        print_line("'cubbyctl overview' lists the parts. gcc and clang are named as in "
                   "--part 'host compiler=12.2.0'.");
    return true;
}

bool ctl_quarantine(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    return change(arguments, "quarantine", "Quarantined", err);
}

bool ctl_release(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    return change(arguments, "release", "Released", err);
}

bool ctl_revoke(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    bool selects = arguments->words.count, dry_run = arguments_get(arguments, "--dry-run");
    EACH (argument, &arguments->options)
        selects |= !text_matches(argument->option, LIST("--dry-run", "--note", "--json"));
    if (!selects)
        return FAIL(err, ERR_INVALID,
                    "say what to revoke: a KEY, --writer, --since, --until or --part");
    if (!change(arguments, "revoke", dry_run ? "Would revoke" : "Revoked", err))
        return false;
    const char *writer = arguments_get(arguments, "--writer");
    if (arguments_get(arguments, "--json"))
        return true;
    if (dry_run)
        print_heading("This was a dry run: nothing has changed.");
    else if (writer)
        print_heading("The token of %s still works, until: cubbyctl token remove %s --file FILE",
                      writer, writer);
    return true;
}

bool ctl_resolve(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    AUTO(trust) trust = {.arguments = arguments};
    const char *note = arguments_get(arguments, "--note");
    uint64_t report = 0;
    if (!value_number("a report's ID", arguments->words.items[0], UINT64_MAX, &report, err))
        return false;
    if (!note || !*note)
        return FAIL(err, ERR_INVALID, "--note TEXT is needed: what was found, and what was done");
    const Cubby__ActResponse *reply = act(&trust, "resolve", NULL, report, err);
    if (reply && !trust_print_json(&trust, &reply->base))
        print_line("Resolved report %" PRIu64 ".", report);
    return reply;
}

/* Asks until the entry has a newer audit than `before` has. The last answer stays in `scratch`. */
static const Cubby__ShowResponse *await_audit(struct trust *trust, const Cubby__Entry *before,
                                              uint64_t most_ms, struct arena *scratch,
                                              struct error *err)
{
    bool shows_progress = isatty(STDERR_FILENO);
    int64_t started = clock_steady_ms();
    const Cubby__ShowResponse *now = NULL;
    trust->replies = scratch;
    for (int64_t pause = FIRST_POLL_MS;; pause += pause < LAST_POLL_MS ? FIRST_POLL_MS : 0) {
        clock_sleep_ms(pause);
        arena_release(scratch);
        now = trust_show(trust, before->write->id, err);
        if (!now || (now->entry->audit && now->entry->audit_ms > before->audit_ms))
            break;
        int64_t waited = clock_steady_ms() - started;
        if ((uint64_t)waited >= most_ms) {
            error_set(
                err, ERR_UNAVAILABLE,
                "no outcome after %s; the work stays queued, and 'cubbyctl show' will have it",
                shown_duration(scratch, most_ms));
            now = NULL;
            break;
        }
        if (shows_progress)
            fprintf(stderr, "\rWaiting for a worker's rebuild: %" PRId64 " s", waited / 1000);
    }
    if (shows_progress)
        fputs("\r\033[K", stderr);
    return now;
}

static void print_outcome(const Cubby__Entry *entry)
{
    print_line("%s%s%s", entry->audit->outcome, *entry->audit->detail ? ": " : "",
               entry->audit->detail);
    print_line("The entry is %s.", entry->state);
    if (entry->report)
        print_line("See: cubbyctl report %" PRIu64, entry->report);
}

static bool rebuild(const struct arguments *arguments, const char *verb,
                    const char *const *good_outcomes, int *exit_code, struct error *err)
{
    AUTO(trust) trust = {.arguments = arguments};
    AUTO(arena) scratch = {0};
    uint64_t most_ms = DEFAULT_WAIT_MS;
    Cubby__Selection *selection = options_selection(arguments, err);
    if (!selection || !option_duration(arguments, "--timeout", &most_ms, err))
        return false;
    const Cubby__ShowResponse *before = trust_show(&trust, selection->target, err);
    const Cubby__ActResponse *queued = before ? act(&trust, verb, selection, 0, err) : NULL;
    if (!queued)
        return false;
    if (arguments_get(arguments, "--no-wait")) {
        if (!trust_print_json(&trust, &queued->base))
            print_line("Queued. For the outcome: cubbyctl show %s", before->entry->write->id);
        return true;
    }
    const Cubby__ShowResponse *after = await_audit(&trust, before->entry, most_ms, &scratch, err);
    if (!after)
        return false;
    if (!trust_print_json(&trust, &after->base))
        print_outcome(after->entry);
    *exit_code = !text_matches(after->entry->audit->outcome, good_outcomes);
    return true;
}

bool ctl_audit(const struct arguments *arguments, int *exit_code, struct error *err)
{
    return rebuild(arguments, "audit", LIST("confirmed"), exit_code, err);
}

bool ctl_rebuild(const struct arguments *arguments, int *exit_code, struct error *err)
{
    return rebuild(arguments, "rebuild", LIST("confirmed", "differs"), exit_code, err);
}
