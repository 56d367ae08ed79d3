/* cubbyctl log: the audit log. Its chain is checked here, so that the server's word is not
 * needed. */
#include "client/ctl/commands.h"

#include "client/ctl/print.h"
#include "common/text.h"
#include "proto/wire/json.h"

#include <inttypes.h>
#include <string.h>

enum {
    VERIFY_PAGE = 100,
    LEAST_HEAD_DIGITS = 16,
};

static const Cubby__Event *unpack(struct arena *arena, ProtobufCBinaryData packed,
                                  struct error *err)
{
    return message_unpack(arena, &cubby__event__descriptor, field_bytes(packed), err);
}

static void add_row(struct grid *grid, const Cubby__Event *event)
{
    struct arena *arena = grid->arena;
    const char *serial = text_number(arena, event->serial),
               *time = shown_time(arena, event->time_ms);
    if (event->what_case == CUBBY__EVENT__WHAT_DECISION) {
        const Cubby__Decision *decision = event->decision;
        bool is_hash = strspn(decision->subject, "0123456789abcdef") == HASH_HEX_SIZE;
        GRID_ROW(grid, serial, time, decision->actor,
                 arena_printf(arena, "%s%s", decision->verb,
                              decision->overrides_audit ? " (overrides an audit)" : ""),
                 is_hash ? shown_hash(arena, decision->subject) : decision->subject,
                 text_number(arena, decision->changed ? decision->changed : decision->n_ids),
                 decision->note);
    } else if (event->what_case == CUBBY__EVENT__WHAT_REPORT) {
        const Cubby__Report *report = event->report;
        GRID_ROW(grid, serial, time, shown_or(report->resolved_by, "cubbyd"), "report",
                 arena_printf(arena, "report %" PRIu64, report->number), "",
                 arena_printf(arena, "%s, %s", report->state, report->verdict));
    } else {
        GRID_ROW(grid, serial, time, "", "unknown");
    }
}

static bool list(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    Cubby__LogRequest request = CUBBY__LOG_REQUEST__INIT;
    if (!arguments_filter(&ctl->args, "--digest", &request.digest, err) ||
        !arguments_page(&ctl->args, &request.before, &request.after, &request.limit, err))
        return false;
    const Cubby__LogResponse *page =
        ctl_call(ctl, "Log", &request.base, &cubby__log_response__descriptor, ctl->arena, err);
    if (!page)
        return false;
    VEC(const Cubby__Event *) events = {0};
    for (size_t i = 0; i < page->n_events; i++) {
        const Cubby__Event *event = unpack(arena, page->events[i], err);
        if (!event)
            return false;
        PUSH(arena, &events, event);
    }
    if (ctl->json) {
        json_t *items = json_array();
        for (size_t i = 0; i < events.count; i++) {
            json_t *item = message_to_json(&events.items[i]->base);
            json_object_set_new(item, "hash",
                                json_string(digest_hex_of(field_bytes(page->events[i])).text));
            json_array_append_new(items, item);
        }
        print_json(json_pack("{s:o, s:I, s:I, s:I}", "events", items, "next",
                             (json_int_t)page->next, "previous", (json_int_t)page->previous,
                             "total", (json_int_t)page->total));
        return true;
    }
    struct grid grid = {
        arena, .headings = LIST("EVENT", "TIME", "WHO", "WHAT", "SUBJECT", "ENTRIES", "NOTE")};
    if (!events.count)
        print_line("%s", *request.digest ? "No event has that digest." : "The log is empty.");
    EACH (event, &events)
        add_row(&grid, *event);
    grid_print(&grid);
    print_pages(text_count(arena, page->total, "event", "events"), page->previous, page->next);
    return true;
}

/* A walk from the newest event to the first. */
struct chain {
    struct arena *arena;
    const char *noted; /* An earlier head, or NULL. */
    bool has_noted;
    uint64_t count;
    struct digest_hex head;
    uint64_t serial;     /* Of the event that was visited last, */
    struct buf previous; /* and the hash that it wants the next one to have. */
    struct strings faults;
};

static void chain_release(struct chain *chain)
{
    buf_release(&chain->previous);
}

static void add_fault(struct chain *chain, const char *why)
{
    strings_push(chain->arena, &chain->faults,
                 arena_printf(chain->arena, "the chain breaks at event %" PRIu64 ": %s",
                              chain->serial, why));
}

static bool visit(struct chain *chain, ProtobufCBinaryData packed, struct arena *scratch,
                  struct error *err)
{
    struct digest_hex hash = digest_hex_of(field_bytes(packed));
    const Cubby__Event *event = unpack(scratch, packed, err);
    if (!event)
        return FAIL_IN(err, "the chain breaks after its newest %" PRIu64 " events", chain->count);
    if (!chain->count++)
        chain->head = hash;
    else if (event->serial >= chain->serial)
        return FAIL(err, ERR_CORRUPT, "the chain breaks at event %" PRIu64 ": it is out of order",
                    event->serial);
    else if (!text_equal(hash.text, buf_text(&chain->previous)))
        add_fault(chain, arena_printf(scratch,
                                      "event %" PRIu64 " was changed, or one between them is gone",
                                      event->serial));
    chain->has_noted |= chain->noted && text_starts(hash.text, chain->noted);
    chain->serial = event->serial;
    buf_clear(&chain->previous);
    buf_add_text(&chain->previous, event->previous);
    return true;
}

static bool walk(struct ctl *ctl, struct chain *chain, struct error *err)
{
    Cubby__LogRequest request = CUBBY__LOG_REQUEST__INIT;
    request.limit = VERIFY_PAGE;
    do {
        AUTO(arena) scratch = {0};
        const Cubby__LogResponse *page =
            ctl_call(ctl, "Log", &request.base, &cubby__log_response__descriptor, &scratch, err);
        if (!page)
            return false;
        for (size_t i = 0; i < page->n_events; i++)
            if (!visit(chain, page->events[i], &scratch, err))
                return false;
        request.before = page->n_events ? page->next : 0;
    } while (request.before);
    if (chain->previous.size)
        add_fault(chain, "the events before it are gone");
    if (chain->noted && !chain->has_noted)
        strings_push(chain->arena, &chain->faults,
                     arena_printf(chain->arena,
                                  "the head %s is not in the chain: the log was cut or rewritten",
                                  chain->noted));
    return true;
}

static bool verify(struct ctl *ctl, struct error *err)
{
    AUTO(chain) chain = {.arena = ctl->arena, .noted = arguments_get(&ctl->args, "--head")};
    size_t digits = chain.noted ? strspn(chain.noted, "0123456789abcdef") : 0;
    if (chain.noted && (chain.noted[digits] || digits < LEAST_HEAD_DIGITS))
        return FAIL(err, ERR_INVALID, "--head must be at least %d digits of a hash, not '%s'",
                    LEAST_HEAD_DIGITS, chain.noted);
    if (!walk(ctl, &chain, err))
        return false;
    bool intact = !chain.faults.count;
    if (ctl->json) {
        json_t *faults = json_array();
        EACH (fault, &chain.faults)
            json_array_append_new(faults, text_json(*fault));
        print_json(json_pack("{s:b, s:I, s:s, s:o}", "intact", intact, "count",
                             (json_int_t)chain.count, "head", chain.head.text, "faults", faults));
    } else {
        print_line("The chain of %s is %s.",
                   text_count(chain.arena, chain.count, "event", "events"),
                   intact ? "intact" : "broken");
        if (chain.count)
            print_line("head %s", chain.head.text);
        if (chain.has_noted && intact)
            print_line("It holds the earlier head %s.", chain.noted);
    }
    return intact || FAIL(err, ERR_CORRUPT, "%s", strings_join(chain.arena, &chain.faults, "; "));
}

bool cmd_log(struct ctl *ctl, struct error *err)
{
    if (!arguments_get(&ctl->args, "--verify"))
        return arguments_get(&ctl->args, "--head")
                   ? FAIL(err, ERR_INVALID, "--head goes with --verify")
                   : list(ctl, err);
    EACH (argument, &ctl->args.options)
        if (text_matches(argument->option, LIST("--limit", "--before", "--after", "--digest")))
            return FAIL(err, ERR_INVALID, "--verify reads the whole log, so it takes no page");
    return verify(ctl, err);
}
