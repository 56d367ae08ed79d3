#include "client/ctl/entry_view.h"

#include "common/text.h"
#include "proto/entry/compiles.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_BY_WRITER = 10,
    FILE_DIGITS = 6,
};

const Cubby__Write *entry_write(struct arena *arena, const Cubby__Entry *entry)
{
    return entry->write ? entry->write : message_new(arena, &cubby__write__descriptor);
}

const char *shown_file_name(struct arena *arena, const char *name)
{
    const char *number = text_after(name, "file.");
    if (number && strspn(number, "0123456789") == FILE_DIGITS && number[FILE_DIGITS] == '.')
        return arena_printf(arena, "output-%lu", strtoul(number, NULL, 10) + 1);
    return text_equal(name, "cubby.result") ? "messages" : name;
}

/* Such as "ptxas sm_90" or "manifest". */
static const char *shown_kind(struct arena *arena, const Cubby__Write *write)
{
    return arena_printf(arena, "%s%s%s", shown_or(write->tool, write->kind),
                        *write->arch ? " " : "", write->arch);
}

static const char *shown_state(struct arena *arena, const Cubby__Entry *entry)
{
    return arena_printf(arena, "%s%s", entry->state, entry->disproved ? ", disproved" : "");
}

/* Quoted as for a shell, so that each word's ends show. */
static const char *shown_command(struct arena *arena, const Cubby__Origin *origin)
{
    struct strings words = {0};
    for (size_t i = 0; i < origin->n_command; i++) {
        const char *word = origin->command[i];
        bool plain = *word;
        for (const char *at = word; *at; at++)
            plain &= text_is_word_char(*at) || strchr("-+=/.,:@%", *at);
        strings_push(arena, &words,
                     plain ? word
                           : arena_printf(arena, "'%s'", text_replace(arena, word, "'", "'\\''")));
    }
    return strings_join(arena, &words, " ");
}

static void add_origin(struct grid *grid, const Cubby__Origin *origin)
{
    struct arena *arena = grid->arena;
    grid_field(grid, "command", "%s", shown_command(arena, origin));
    grid_field(grid, "directory", "%s", origin->directory);
    grid_field(grid, "inputs", "%s of the project, and %" PRIu32 " of the system",
               text_count(arena, origin->n_inputs, "file", "files"), origin->system_inputs);
    grid_field(grid, "claimed release", "%s", origin->cubby_version);
    grid_field(grid, "claimed host", "%s", origin->host);
    grid_field(grid, "claimed CI job", "%s", origin->ci_job);
    grid_field(grid, "claimed commit", "%s", origin->commit);
    grid_field(grid, "cannot be rebuilt", "%s", origin->no_replay_because);
}

/* The issuer's word, which the server has checked. The client's own follows as "claimed". */
static void add_oidc(struct grid *grid, const Cubby__OidcRun *oidc)
{
    grid_field(grid, "signed in by", "%s, under the rule %s", oidc->issuer, oidc->rule);
    if (*oidc->repository)
        grid_field(grid, "verified repository", "%s (id %s)", oidc->repository,
                   oidc->repository_id);
    else
        grid_field(grid, "verified subject", "%s", oidc->repository_id);
    grid_field(grid, "verified ref", "%s", oidc->ref);
    grid_field(grid, "verified event", "%s", oidc->event);
    grid_field(grid, "verified run", "%s", oidc->run);
    grid_field(grid, "verified commit", "%s", oidc->commit);
    grid_field(grid, "verified workflow", "%s", oidc->workflow);
    grid_field(grid, "verified actor", "%s", oidc->actor);
}

void print_entry(struct arena *arena, const Cubby__Entry *entry, const char *indent)
{
    const Cubby__Write *write = entry_write(arena, entry);
    struct grid grid = {.arena = arena, .indent = indent};
    grid_field(&grid, "key", "%s", write->key);
    grid_field(&grid, "id", "%s", write->id);
    grid_field(&grid, "write", "%" PRIu64, entry->serial);
    grid_field(&grid, "state", "%s%s", shown_state(arena, entry),
               text_equal(write->placed, "own") ? ", in its writer's own scope" : "");
    if (entry->report)
        grid_field(&grid, "report", "%" PRIu64, entry->report);
    grid_field(&grid, "what", "%s", shown_kind(arena, write));
    grid_field(&grid, "source", "%s", write->source);
    grid_field(&grid, "writer", "%s%s%s", write->writer, *write->peer ? ", from " : "",
               write->peer);
    struct strings others = {(const char **)entry->step_writers, entry->n_step_writers, 0};
    grid_field(&grid, "with steps by", "%s", strings_join(arena, &others, ", "));
    grid_field(&grid, "signer", "%s", entry->signer);
    grid_field(&grid, "refused because", "%s", entry->refused_because);
    if (write->oidc)
        add_oidc(&grid, write->oidc);
    grid_field(&grid, "made by", "%s", write->made_by);
    grid_field(&grid, "made repeatably", "%s", entry->repeatable);
    if (write->key_version)
        grid_field(&grid, "key version", "%" PRIu32, write->key_version);
    grid_field(&grid, "written", "%s", shown_time(arena, entry->time_ms));
    if (entry->audit)
        grid_field(&grid, "audit", "%s%s%s", entry->audit->outcome,
                   *entry->audit->detail ? ": " : "", entry->audit->detail);
    if (entry->audit_pending)
        GRID_ROW(&grid, entry->audit ? "" : "audit", "an audit is pending");
    /* A rebuild has the origin of the result that it checks. */
    if (entry->origin && !text_equal(write->made_by, "rebuild"))
        add_origin(&grid, entry->origin);
    for (size_t i = 0; i < write->n_outputs; i++)
        grid_field(&grid, i ? "" : "files", "%s  %s (%s)",
                   shown_hash(arena, write->outputs[i]->hash),
                   shown_file_name(arena, write->outputs[i]->name),
                   text_size(arena, write->outputs[i]->size));
    grid_print(&grid);
}

static void print_left_out(size_t count, uint64_t total)
{
    if (total > count)
        print_line("  and %" PRIu64 " more", total - count);
}

#define ENTRY_HEADINGS "KEY", "WRITTEN", "WRITER", "MADE BY", "STATE", "WHAT", "SOURCE", "WRITE"

static void add_row(struct grid *grid, const Cubby__Entry *entry, const char *what)
{
    struct arena *arena = grid->arena;
    const Cubby__Write *write = entry_write(arena, entry);
    const char *state = arena_printf(arena, "%s%s", shown_state(arena, entry),
                                     text_equal(write->placed, "own") ? ", own scope" : "");
    GRID_ROW(grid, shown_hash(arena, write->key), shown_time(arena, entry->time_ms), write->writer,
             write->made_by, state, what, shown_or(write->source, "-"),
             text_number(arena, entry->serial));
}

void print_entries(struct arena *arena, Cubby__Entry *const *entries, size_t count, uint64_t total,
                   const char *indent)
{
    struct grid grid = {arena, indent, .headings = LIST(ENTRY_HEADINGS)};
    size_t folded = 0;
    Cubby__Entry **compiles = compiles_fold(arena, entries, count, &folded);
    for (size_t i = 0; i < folded; i++) {
        const Cubby__Entry *compile = compiles[i];
        add_row(&grid, compile, shown_kind(arena, entry_write(arena, compile)));
        for (size_t j = 0; j < compile->n_steps; j++)
            add_row(&grid, compile->steps[j],
                    arena_printf(arena, "  %s",
                                 shown_kind(arena, entry_write(arena, compile->steps[j]))));
    }
    grid_print(&grid);
    print_left_out(count, total);
}

void print_causes(struct arena *arena, Cubby__Entry *const *causes, size_t count)
{
    if (count)
        print_heading("Audits trace the fault to");
    print_entries(arena, causes, count, 0, "  ");
}

void print_compiles(struct arena *arena, Cubby__Entry *const *compiles, size_t count)
{
    struct grid grid = {arena, .headings = LIST(ENTRY_HEADINGS)};
    for (size_t i = 0; i < count; i++) {
        const char *kind = shown_kind(arena, entry_write(arena, compiles[i]));
        size_t more = compiles[i]->n_steps;
        add_row(&grid, compiles[i], more ? arena_printf(arena, "%s +%zu", kind, more) : kind);
    }
    grid_print(&grid);
}

static void print_holders(struct arena *arena, Cubby__Reader *const *holders, size_t count,
                          const char *who, const char *what)
{
    struct grid grid = {arena, "  ",
                        .headings = LIST(who, "FROM", "CLAIMED HOST", "FIRST", "LAST", what)};
    for (size_t i = 0; i < count; i++)
        GRID_ROW(&grid, holders[i]->reader, shown_or(holders[i]->peer, "-"),
                 shown_or(holders[i]->host, "-"), shown_time(arena, holders[i]->first_ms),
                 shown_time(arena, holders[i]->last_ms), text_number(arena, holders[i]->count));
    grid_print(&grid);
}

static void print_reader_heading(struct arena *arena, uint64_t total)
{
    print_heading("Fetched by %s",
                  total ? text_count(arena, total, "reader", "readers") : "nobody");
}

void print_readers(struct arena *arena, Cubby__Reader *const *readers, size_t count, uint64_t total)
{
    print_reader_heading(arena, total);
    print_holders(arena, readers, count, "READER", "FETCHES");
    print_left_out(count, total);
}

static void print_rest(const Cubby__Entry *entry, uint64_t shown, uint64_t total)
{
    if (total > shown)
        print_line("  and %" PRIu64 " more: cubbyctl show --write %" PRIu64 " --skip %" PRIu64,
                   total - shown, entry->serial, shown);
}

void print_exposure(struct arena *arena, const Cubby__Exposure *exposure, const Cubby__Entry *entry,
                    uint64_t skipped)
{
    if (!exposure || !entry)
        return;
    if (!exposure->readers_unknown) {
        print_reader_heading(arena, exposure->reader_count);
        print_holders(arena, exposure->readers, exposure->n_readers, "READER", "FETCHES");
        print_rest(entry, skipped + exposure->n_readers, exposure->reader_count);
    }
    if (exposure->writer_count) {
        print_heading("Written by %s",
                      text_count(arena, exposure->writer_count, "writer", "writers"));
        print_holders(arena, exposure->writers, exposure->n_writers, "WRITER", "WRITES");
        print_rest(entry, skipped + exposure->n_writers, exposure->writer_count);
    }
    if (exposure->derived_count) {
        print_heading("Built from it: %s",
                      text_count(arena, exposure->derived_count, "entry", "entries"));
        print_entries(arena, exposure->derived, exposure->n_derived, 0, "  ");
        print_rest(entry, skipped + exposure->n_derived, exposure->derived_count);
    }
    if (exposure->related_count) {
        print_heading("Other routes to these bytes or their steps: %s",
                      text_count(arena, exposure->related_count, "entry", "entries"));
        print_entries(arena, exposure->related, exposure->n_related, 0, "  ");
        print_rest(entry, skipped + exposure->n_related, exposure->related_count);
    }
    if (exposure->by_writer_count) {
        size_t count = exposure->n_by_writer;
        print_heading("Also written by %s: %s", entry_write(arena, entry)->writer,
                      text_count(arena, exposure->by_writer_count, "entry", "entries"));
        print_entries(arena, exposure->by_writer, count < MAX_BY_WRITER ? count : MAX_BY_WRITER,
                      exposure->by_writer_count, "  ");
    }
}
