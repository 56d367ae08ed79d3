/* The commands that change what is served, or ask for a rebuild. */
#include "client/ctl/commands.h"

#include "client/ctl/entry_view.h"
#include "common/clock.h"
#include "common/text.h"
#include "proto/entry/selection.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    FIRST_POLL_MS = 50,
    LAST_POLL_MS = 1000,
    DEFAULT_WAIT_MS = 60 * 60 * 1000,
};

/* A server ignores the fields of a later release, and would then take more than was meant. One that
 * knows them also knows `after`, and says where the page beyond that starts. */
static bool check_server(struct ctl *ctl, const Cubby__ActRequest *request, struct error *err)
{
    const Cubby__Selection *selection = request->selection;
    if (!selection || !(*request->confirm || selection->serial || *selection->digest ||
                        *selection->state || *selection->source))
        return true;
    if (!ctl_connect(ctl, err))
        return false;
    Cubby__LogRequest log = CUBBY__LOG_REQUEST__INIT;
    log.after = UINT64_MAX - 1;
    const Cubby__LogResponse *reply =
        remote_bucket(ctl->remote)
            ? NULL
            : ctl_call(ctl, "Log", &log.base, &cubby__log_response__descriptor, ctl->arena, err);
    return remote_bucket(ctl->remote) ||
           (reply && (reply->next == UINT64_MAX ||
                      FAIL(err, ERR_UNSUPPORTED,
                           "the server is of an earlier release, which would ignore --confirm, "
                           "--write, --digest, --source and --state")));
}

static const Cubby__ActResponse *decide(struct ctl *ctl, const char *verb,
                                        Cubby__Selection *selection, uint64_t report,
                                        struct error *err)
{
    const char *note = arguments_get(&ctl->args, "--note");
    Cubby__ActRequest request = CUBBY__ACT_REQUEST__INIT;
    request.verb = (char *)verb;
    request.note = (char *)(note && !note_is_blank(note) ? note : "");
    request.selection = selection;
    request.report = report;
    request.dry_run = arguments_get(&ctl->args, "--dry-run") != NULL;
    request.override_audit = arguments_get(&ctl->args, "--override-audit") != NULL;
    if (!arguments_filter(&ctl->args, "--confirm", &request.confirm, err) ||
        !override_check(&request, err) || !check_server(ctl, &request, err))
        return NULL;
    return ctl_call(ctl, "Act", &request.base, &cubby__act_response__descriptor, ctl->arena, err);
}

static void print_effect(struct arena *arena, const char *done, const Cubby__ActResponse *reply)
{
    const char *count = text_count(arena, reply->count, "entry", "entries");
    if (reply->derived)
        print_line("%s %s, and %" PRIu64 " built from %s.", done, count, reply->derived,
                   reply->count == 1 ? "it" : "them");
    else
        print_line("%s %s.", done, count);
    if (!reply->count && !reply->derived)
        return;
    print_entries(arena, reply->entries, reply->n_entries, reply->count + reply->derived, "  ");
    if (reply->n_equal_writes) {
        print_heading("These writes are the same results, and go with them");
        print_entries(arena, reply->equal_writes, reply->n_equal_writes, reply->n_equal_writes,
                      "  ");
    }
    if (reply->released_count) {
        print_heading("%s: %s that contradicted them, or were built from those",
                      reply->dry_run ? "Would release" : "Released",
                      text_count(arena, reply->released_count, "entry", "entries"));
        print_entries(arena, reply->released, reply->n_released, reply->released_count, "  ");
    }
    if (reply->disproved_count) {
        print_heading("An audit has disproved %s of them%s",
                      text_number(arena, reply->disproved_count),
                      reply->dry_run ? ". Releasing needs --override-audit and a --note" : "");
        print_entries(arena, reply->disproved, reply->n_disproved, reply->disproved_count, "  ");
    }
    if (!reply->readers_unknown)
        print_readers(arena, reply->readers, reply->n_readers, reply->reader_count);
}

static const Cubby__ActResponse *change(struct ctl *ctl, const char *verb, const char *done,
                                        struct error *err)
{
    Cubby__Selection *selection = arguments_selection(&ctl->args, err);
    const Cubby__ActResponse *reply = selection ? decide(ctl, verb, selection, 0, err) : NULL;
    if (!reply || ctl_print_json(ctl, &reply->base))
        return reply;
    print_effect(ctl->arena, reply->dry_run ? arena_printf(ctl->arena, "Would %s", verb) : done,
                 reply);
    if (!reply->count && arguments_get(&ctl->args, "--part"))
        print_line("'cubbyctl overview' lists the parts. gcc and clang are named as in "
                   "--part 'host compiler=12.2.0'.");
    if (reply->dry_run)
        print_heading("This was a dry run: nothing has changed.");
    if (reply->dry_run && *reply->preview)
        print_line("To change exactly this or nothing, replace --dry-run with --confirm %s",
                   reply->preview);
    return reply;
}

bool cmd_quarantine(struct ctl *ctl, struct error *err)
{
    return change(ctl, "quarantine", "Quarantined", err);
}

bool cmd_release(struct ctl *ctl, struct error *err)
{
    return change(ctl, "release", "Released", err);
}

bool cmd_revoke(struct ctl *ctl, struct error *err)
{
    bool selects = ctl->args.words.count, dry_run = arguments_get(&ctl->args, "--dry-run");
    EACH (argument, &ctl->args.options)
        selects |=
            !text_matches(argument->option, LIST("--dry-run", "--confirm", "--note", "--json"));
    bool whole = !ctl->args.words.count;
    EACH (argument, &ctl->args.options)
        whole &= text_matches(argument->option, LIST("--writer", "--confirm", "--note", "--json"));
    if (!selects)
        return FAIL(err, ERR_INVALID,
                    "say what to revoke: a KEY, --writer, --source, --since, --until or --part");
    const Cubby__ActResponse *reply = change(ctl, "revoke", "Revoked", err);
    if (!reply)
        return false;
    const Cubby__OidcRun *oidc =
        reply->n_entries ? entry_write(ctl->arena, reply->entries[0])->oidc : NULL;
    const char *writer = arguments_get(&ctl->args, "--writer");
    if (ctl->json || dry_run)
        return true;
    if (whole && remote_bucket(ctl->remote))
        print_heading(
            "The key of %s is revoked for good. Put a new one in its place in trust_keys.", writer);
    else if (writer && remote_bucket(ctl->remote))
        print_heading("The key of %s still works, until: cubbyctl revoke --writer %s", writer,
                      writer);
    else if (writer && oidc)
        print_heading(
            "The rule %s still admits jobs, until it is changed in the server's OIDC rules.",
            oidc->rule);
    else if (writer)
        print_heading("The token of %s still works, until: cubbyctl token remove %s --file FILE",
                      writer, writer);
    return true;
}

bool cmd_resolve(struct ctl *ctl, struct error *err)
{
    const char *note = arguments_get(&ctl->args, "--note");
    uint64_t report = 0;
    if (!arguments_report(&ctl->args, &report, err))
        return false;
    if (!note || note_is_blank(note))
        return FAIL(err, ERR_INVALID, "--note TEXT is needed: what was found, and what was done");
    const Cubby__ActResponse *reply = decide(ctl, "resolve", NULL, report, err);
    if (reply && !ctl_print_json(ctl, &reply->base))
        print_line("Resolved report %" PRIu64 ".", report);
    return reply;
}

/* Asks until the entry has a newer audit than `before` has. The last answer stays in `scratch`. */
static const Cubby__ShowResponse *await_audit(struct ctl *ctl, const Cubby__Entry *before,
                                              uint64_t most_ms, struct arena *scratch,
                                              struct error *err)
{
    bool shows_progress = isatty(STDERR_FILENO);
    int64_t started = clock_steady_ms();
    const Cubby__ShowResponse *now = NULL;
    Cubby__Selection selection = CUBBY__SELECTION__INIT;
    selection.target = before->write->id;
    for (int64_t pause = FIRST_POLL_MS;; pause += pause < LAST_POLL_MS ? FIRST_POLL_MS : 0) {
        clock_sleep_ms(pause);
        arena_release(scratch);
        now = ctl_find_entry(ctl, &selection, scratch, err);
        if (!now || (now->entry->audit && now->entry->audit_ms > before->audit_ms))
            break;
        int64_t waited = clock_steady_ms() - started;
        if ((uint64_t)waited >= most_ms) {
            error_set(
                err, ERR_UNAVAILABLE,
                "no outcome after %s; the work stays queued, and 'cubbyctl show' will have it",
                text_duration(scratch, most_ms));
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

static bool rebuild(struct ctl *ctl, const char *verb, const char *const *good_outcomes,
                    struct error *err)
{
    AUTO(arena) scratch = {0};
    uint64_t most_ms = DEFAULT_WAIT_MS;
    Cubby__Selection *selection = arguments_selection(&ctl->args, err);
    if (!selection || !arguments_duration(&ctl->args, "--timeout", &most_ms, err))
        return false;
    const Cubby__ShowResponse *before = ctl_find_entry(ctl, selection, ctl->arena, err);
    const Cubby__ActResponse *queued = before ? decide(ctl, verb, selection, 0, err) : NULL;
    if (!queued)
        return false;
    /* A pointer stands for its compile. */
    const Cubby__Entry *subject = before->compile && before->compile->write &&
                                          text_equal(before->entry->write->kind, "pointer")
                                      ? before->compile
                                      : before->entry;
    if (arguments_get(&ctl->args, "--no-wait")) {
        if (!ctl_print_json(ctl, &queued->base))
            print_line("Queued. For the outcome: cubbyctl show %s", subject->write->id);
        return true;
    }
    const Cubby__ShowResponse *after = await_audit(ctl, subject, most_ms, &scratch, err);
    if (!after)
        return false;
    if (!ctl_print_json(ctl, &after->base))
        print_outcome(after->entry);
    ctl->exit_code = !text_matches(after->entry->audit->outcome, good_outcomes);
    return true;
}

bool cmd_audit(struct ctl *ctl, struct error *err)
{
    return rebuild(ctl, "audit", LIST("confirmed"), err);
}

bool cmd_rebuild(struct ctl *ctl, struct error *err)
{
    return rebuild(ctl, "rebuild", LIST("confirmed", "differs"), err);
}
