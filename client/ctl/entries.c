/* cubbyctl show, entries and fetches: who wrote a result, and who has it. */
#include "client/ctl/commands.h"

#include "client/ctl/entry_view.h"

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
                          size_t count, uint64_t total)
{
    if (count)
        print_heading("%s", heading);
    print_entries(arena, entries, count, total, "  ");
}

bool cmd_show(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    const Cubby__Selection *selection = arguments_selection(&ctl->args, err);
    const Cubby__ShowResponse *reply =
        selection ? ctl_find_entry(ctl, selection, arena, err) : NULL;
    if (!reply || ctl_print_json(ctl, &reply->base))
        return reply;
    uint64_t skip = 0;
    if (!arguments_number(&ctl->args, "--skip", &skip, err))
        return false;
    print_entry(arena, reply->entry, NULL);
    print_causes(arena, reply->causes, reply->n_causes);
    print_toolchain(arena, reply->entry->origin);
    if (reply->compile && reply->compile->n_steps)
        print_related(arena, "Its compile", &reply->compile, 1, 1);
    print_related(arena, "Built from", reply->parents, reply->n_parents, 0);
    print_related(arena, "Other writes that match", reply->others, reply->n_others,
                  reply->other_count);
    print_exposure(arena, reply->exposure, reply->entry, skip);
    return true;
}

bool cmd_entries(struct ctl *ctl, struct error *err)
{
    Cubby__EntriesRequest request = CUBBY__ENTRIES_REQUEST__INIT;
    request.by_compile = arguments_get(&ctl->args, "--compiles") != NULL;
    if (!(request.selection = arguments_selection(&ctl->args, err)) ||
        !arguments_page(&ctl->args, &request.before, &request.after, &request.limit, err))
        return false;
    const Cubby__EntriesResponse *reply = ctl_call(
        ctl, "Entries", &request.base, &cubby__entries_response__descriptor, ctl->arena, err);
    if (!reply || ctl_print_json(ctl, &reply->base))
        return reply;
    if (!reply->n_entries)
        print_line("No entries.");
    if (request.by_compile)
        print_compiles(ctl->arena, reply->entries, reply->n_entries);
    else
        print_entries(ctl->arena, reply->entries, reply->n_entries, 0, NULL);
    const char *total = request.by_compile
                            ? text_count(ctl->arena, reply->total, "compile", "compiles")
                            : text_count(ctl->arena, reply->total, "entry", "entries");
    print_pages(arena_printf(ctl->arena, "%s%s", reply->total_is_least ? "at least " : "", total),
                reply->previous, reply->next);
    return true;
}

bool cmd_fetches(struct ctl *ctl, struct error *err)
{
    struct arena *arena = ctl->arena;
    Cubby__FetchesRequest request = CUBBY__FETCHES_REQUEST__INIT;
    const Cubby__Selection *selection = arguments_selection(&ctl->args, err);
    if (!selection ||
        !arguments_page(&ctl->args, &request.before, &request.after, &request.limit, err))
        return false;
    request.target = selection->target;
    request.serial = selection->serial;
    const Cubby__FetchesResponse *reply = ctl_call(
        ctl, "Fetches", &request.base, &cubby__fetches_response__descriptor, ctl->arena, err);
    if (!reply || ctl_print_json(ctl, &reply->base))
        return reply;
    struct grid grid = {arena, .headings = LIST("TIME", "READER", "FROM", "CLAIMED HOST", "ID")};
    if (!reply->n_fetches)
        print_line("No fetches.");
    for (size_t i = 0; i < reply->n_fetches; i++) {
        const Cubby__Event *event = reply->fetches[i];
        if (event->what_case == CUBBY__EVENT__WHAT_FETCH)
            GRID_ROW(&grid, shown_time(arena, event->time_ms), event->fetch->reader,
                     event->fetch->peer, shown_or(event->fetch->host, "-"), event->fetch->id);
    }
    grid_print(&grid);
    print_pages(text_count(arena, reply->total, "fetch", "fetches"), reply->previous, reply->next);
    return true;
}
