/* cubbyctl show, entries and fetches: who wrote a result, and who has it. */
#include "client/ctl/commands.h"

#include "client/ctl/entry_view.h"
#include "client/ctl/trust.h"
#include "client/ctl/values.h"

static void print_toolchain(struct arena *arena, const Cubby__Origin *origin)
{
    if (!origin || !origin->n_toolchain)
        return;
    print_heading("Toolchain");
    struct grid grid = {.arena = arena, .indent = "  "};
    for (size_t i = 0; i < origin->n_toolchain; i++) {
        const Cubby__Part *part = origin->toolchain[i];
        GRID_ROW(&grid, part->name, shown_hash(arena, part->hash), part->version);
    }
    grid_print(&grid);
}

static void print_related(struct arena *arena, const char *heading, Cubby__Entry *const *entries,
                          size_t count)
{
    if (count)
        print_heading("%s", heading);
    print_entries(arena, entries, count, count, "  ");
}

bool ctl_show(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    struct arena *arena = arguments->arena;
    AUTO(trust) trust = {.arguments = arguments};
    char *target = value_target(arena, arguments->words.items[0], err);
    const Cubby__ShowResponse *reply = target ? trust_show(&trust, target, err) : NULL;
    if (!reply || trust_print_json(&trust, &reply->base))
        return reply;
    print_entry(arena, reply->entry, NULL);
    print_toolchain(arena, reply->entry->origin);
    print_related(arena, "Built from", reply->parents, reply->n_parents);
    print_related(arena, "Other writes that match", reply->others, reply->n_others);
    print_exposure(arena, reply->exposure, reply->entry);
    return true;
}

bool ctl_entries(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    AUTO(trust) trust = {.arguments = arguments};
    Cubby__EntriesRequest request = CUBBY__ENTRIES_REQUEST__INIT;
    if (!(request.selection = options_selection(arguments, err)) ||
        !options_page(arguments, &request.before, &request.limit, err))
        return false;
    const Cubby__EntriesResponse *reply =
        trust_call(&trust, "Entries", &request.base, &cubby__entries_response__descriptor, err);
    if (!reply || trust_print_json(&trust, &reply->base))
        return reply;
    if (!reply->n_entries)
        print_line("No entries.");
    print_entries(arguments->arena, reply->entries, reply->n_entries, 0, NULL);
    trust_print_next(reply->next);
    return true;
}

bool ctl_fetches(const struct arguments *arguments, int *exit_code, struct error *err)
{
    (void)exit_code;
    struct arena *arena = arguments->arena;
    AUTO(trust) trust = {.arguments = arguments};
    Cubby__FetchesRequest request = CUBBY__FETCHES_REQUEST__INIT;
    if (!(request.target = value_target(arena, arguments->words.items[0], err)) ||
        !options_page(arguments, &request.before, &request.limit, err))
        return false;
    const Cubby__FetchesResponse *reply =
        trust_call(&trust, "Fetches", &request.base, &cubby__fetches_response__descriptor, err);
    if (!reply || trust_print_json(&trust, &reply->base))
        return reply;
    struct grid grid = {.arena = arena};
    if (reply->n_fetches)
        GRID_ROW(&grid, "TIME", "READER", "FROM", "CLAIMED HOST", "ID");
    else
        print_line("No fetches.");
    for (size_t i = 0; i < reply->n_fetches; i++) {
        const Cubby__Event *event = reply->fetches[i];
        if (event->what_case == CUBBY__EVENT__WHAT_FETCH)
            GRID_ROW(&grid, shown_time(arena, event->time_ms), event->fetch->reader,
                     event->fetch->peer, shown_or(event->fetch->host, "-"), event->fetch->id);
    }
    grid_print(&grid);
    trust_print_next(reply->next);
    return true;
}
