#include "server/trust/selection.h"

#include "common/text.h"
#include "proto/entry/compiles.h"
#include "proto/entry/entry_form.h"
#include "proto/entry/selection.h"
#include "server/trust/results.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_COMPLETED = 10 * 1000, /* Writes that are read to complete a digest. */
    MAX_COUNTED = 200 * 1000,
    MAX_COMPILE = 500, /* Writes. Older ones with the same origin stand alone. */
};

static struct digest_hex hex_from(const char *text)
{
    struct digest_hex hex;
    snprintf(hex.text, sizeof hex.text, "%s", text);
    return hex;
}

static bool origin_matches(struct write_search *search, const char *origin)
{
    const Cubby__Selection *selection = search->selection;
    if (strlen(origin) != HASH_HEX_SIZE)
        return false;
    if (text_equal(search->origin.text, origin))
        return search->origin_matches;
    AUTO(arena) arena = {0};
    const Cubby__Event *event =
        ledger_latest(search->trust->ledger, ORIGINS_BY_HASH, origin, &arena);
    search->origin = hex_from(origin);
    search->origin_matches =
        event && (!*selection->part || origin_has_part(event->origin, selection->part)) &&
        (!search->digest_in_origin || origin_has_digest(event->origin, selection->digest));
    return search->origin_matches;
}

static bool has_verified_commit(const struct write_search *search, const Cubby__Write *write)
{
    return search->digest_in_origin && !*search->selection->part && write->oidc &&
           text_starts(write->oidc->commit, search->selection->digest);
}

bool write_is_by(const Cubby__Write *write, const char *writer)
{
    AUTO(arena) arena = {0};
    struct strings names = writer_names(&arena, write);
    return strings_have(&names, writer);
}

static bool has_digest(const struct write_search *search, const Cubby__Write *write)
{
    const char *digest = search->digest.text;
    if (search->index == WRITES_BY_ACTION)
        return text_equal(write->action, digest);
    if (search->index == WRITES_BY_ID)
        return text_equal(write->id, digest);
    return !*digest || write_digest_with(write, digest);
}

bool write_search_matches(struct write_search *search, const Cubby__Event *event)
{
    const Cubby__Selection *selection = search->selection;
    const Cubby__Write *write = event->write;
    if (search->without_pointers && result_kind_of(write->kind) == KIND_POINTER)
        return false;
    return (!selection->serial || event->serial == selection->serial) &&
           event->time_ms >= selection->since_ms &&
           (!selection->until_ms || event->time_ms <= selection->until_ms) &&
           has_digest(search, write) && selection_names_source(selection->source, write->source) &&
           (!*selection->writer || write_is_by(write, selection->writer)) &&
           (!*selection->state || results_state(search->trust, event->serial, write) ==
                                      result_state_of(selection->state)) &&
           (!(*selection->part || search->digest_in_origin) ||
            origin_matches(search, write->origin) || has_verified_commit(search, write));
}

/* A contributor may call its own action by any hash, and must not hide a shared result so. */
enum found {
    FOUND_NONE,
    FOUND_OWN,
    FOUND_SHARED
};

struct probe {
    const struct write_search *search;
    enum found found;
    struct digest_hex whole;
    bool completes, ambiguous;
    size_t seen;
};

static bool probe_write(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct probe *probe = context;
    enum found found = *write_owner(event->write) ? FOUND_OWN : FOUND_SHARED;
    if (!has_digest(probe->search, event->write) || found < probe->found)
        return true;
    if (probe->completes) {
        const char *whole = write_digest_with(event->write, probe->search->digest.text);
        probe->ambiguous =
            found == probe->found && (probe->ambiguous || !text_equal(whole, probe->whole.text));
        probe->whole = hex_from(whole);
    }
    probe->found = found;
    return found == FOUND_OWN || (probe->completes && ++probe->seen < MAX_COMPLETED);
}

/* Leaves the search with the first of the queries that finds the most, and false if none does. */
static bool try_queries(struct write_search *search, const struct ledger_query *tries, size_t count,
                        struct probe *probe)
{
    struct write_search trial = *search;
    probe->search = &trial;
    for (size_t i = 0; i < count && (probe->completes || probe->found != FOUND_SHARED); i++) {
        enum found before = probe->found;
        trial.index = tries[i].index;
        trial.digest = hex_from(tries[i].term);
        probe->seen = 0;
        ledger_walk(search->trust->ledger, &tries[i], probe_write, probe);
        if (probe->found > before)
            *search = trial;
    }
    probe->search = NULL;
    return probe->found;
}

/* The index of release 0.1.0 has no rows by digits, so the writes of its time are read in turn. */
static bool probe_unindexed(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct probe *probe = context;
    struct ledger_query row = {WRITES_BY_DIGITS, event->write->id, .after = event->serial - 1,
                               .before = event->serial + 1};
    return !ledger_count(probe->search->trust->ledger, &row) && probe_write(probe, event, packed);
}

static bool aim_at_digits(struct write_search *search, const char *digits, struct probe *probe)
{
    const struct ledger_query tries[] = {{WRITES_BY_KEY, .term = digits},
                                         {WRITES_BY_DIGITS, .term = digits}};
    if (try_queries(search, tries, COUNT(tries), probe))
        return true;
    struct write_search old = *search;
    old.digest = hex_from(digits);
    probe->search = &old;
    ledger_walk(search->trust->ledger, &(struct ledger_query){WRITES, .oldest_first = true},
                probe_unindexed, probe);
    probe->search = NULL;
    if (probe->found)
        *search = old;
    return probe->found;
}

/* If several digests start with the digits, the search is left with all of them. */
static bool aim_at(struct write_search *search, const char *digits, bool *ambiguous)
{
    AUTO(arena) arena = {0};
    struct probe completion = {.completes = true};
    if (strlen(digits) < HASH_HEX_SIZE && aim_at_digits(search, digits, &completion))
        digits = completion.whole.text;
    struct digest key;
    if ((*ambiguous = completion.ambiguous) || !digest_parse(&key, bytes_of(digits), 0, NULL))
        return *ambiguous;
    const struct ledger_query tries[] = {
        {WRITES_BY_ACTION, .term = hex_of(&arena, entry_action_of(&arena, key.hash).digest.hash)},
        {WRITES_BY_ACTION, .term = digits},
        {WRITES_BY_ID, .term = digits},
        {WRITES_BY_OUTPUT, .term = digits},
    };
    return try_queries(search, tries, COUNT(tries), &(struct probe){0});
}

static bool has_write(struct trust *trust, uint64_t serial)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_get(trust->ledger, serial, &arena);
    return event && event->what_case == CUBBY__EVENT__WHAT_WRITE;
}

bool write_search_start(struct write_search *search, struct trust *trust,
                        const Cubby__Selection *selection, struct error *err)
{
    *search = (struct write_search){trust, selection,
                                    .index = *selection->writer ? WRITES_BY_WRITER : WRITES};
    if (!selection_check(selection, err))
        return false;
    if (selection->serial && !has_write(trust, selection->serial))
        return FAIL(err, ERR_NOT_FOUND, "the ledger has no write %" PRIu64, selection->serial);
    const char *target = selection->target;
    bool ambiguous = false;
    if (*selection->digest)
        search->digest_in_origin = !aim_at(search, selection->digest, &ambiguous);
    if (*target && !aim_at(search, target, &ambiguous))
        return FAIL(err, ERR_NOT_FOUND, "the ledger has no key, id or file %s", target);
    return !*target || !ambiguous ||
           FAIL(err, ERR_INVALID, "several keys, ids or files start with %s", target);
}

static struct ledger_query query_of(const struct write_search *search, struct ledger_query range)
{
    const Cubby__Selection *selection = search->selection;
    range.index = search->index;
    range.term = search->index == WRITES             ? NULL
                 : search->index == WRITES_BY_WRITER ? selection->writer
                                                     : search->digest.text;
    range.since_ms = selection->since_ms;
    range.until_ms = selection->until_ms;
    if (selection->serial > range.after)
        range.after = selection->serial - 1;
    if (selection->serial && (!range.before || selection->serial < range.before))
        range.before = selection->serial + 1;
    return range;
}

struct filter {
    struct write_search *search;
    write_visit_fn *visit;
    void *context;
    uint64_t reads_left;
};

static bool filter_write(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct filter *filter = context;
    return --filter->reads_left &&
           (!write_search_matches(filter->search, event) || filter->visit(filter->context, event));
}

void write_search_walk(struct write_search *search, struct ledger_query range,
                       write_visit_fn *visit, void *context)
{
    struct ledger_query query = query_of(search, range);
    ledger_walk(search->trust->ledger, &query, filter_write,
                &(struct filter){search, visit, context, UINT64_MAX});
}

struct tally {
    bool compiles;
    uint64_t count;
    struct arena arena;
    struct table seen;
};

static void tally_release(struct tally *tally)
{
    table_release(&tally->seen);
    arena_release(&tally->arena);
}

static bool count_write(void *context, const Cubby__Event *event)
{
    struct tally *tally = context;
    if (tally->compiles && *event->write->origin) {
        AUTO_FREE char *name = xprintf("%s %s", event->write->origin, event->write->writer);
        if (table_get(&tally->seen, bytes_of(name)))
            return true;
        table_put(&tally->seen, bytes_of(arena_strdup(&tally->arena, name)), tally);
    }
    tally->count++;
    return true;
}

bool write_search_count(struct write_search *search, bool compiles, uint64_t *count)
{
    const Cubby__Selection *selection = search->selection;
    struct ledger_query query = query_of(search, (struct ledger_query){0});
    if (!compiles && !selection_has_target(selection) && !*selection->source &&
        !*selection->state && !*selection->part) {
        *count = ledger_count(search->trust->ledger, &query);
        return true;
    }
    AUTO(tally) tally = {.compiles = compiles};
    struct filter filter = {search, count_write, &tally, MAX_COUNTED + 1};
    ledger_walk(search->trust->ledger, &query, filter_write, &filter);
    *count = tally.count;
    return filter.reads_left;
}

struct compile_search {
    const Cubby__Event *member;
    struct arena arena;
    VEC(const Cubby__Event *) writes;
    bool has_member;
};

static bool keep_if_of_compile(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct compile_search *search = context;
    if (writes_share_compile(event->write, search->member->write))
        PUSH(&search->arena, &search->writes, message_copy(&search->arena, &event->base));
    search->has_member |= event->serial == search->member->serial;
    return search->writes.count < MAX_COMPILE;
}

void compile_walk(struct trust *trust, const Cubby__Event *member, write_visit_fn *visit,
                  void *context)
{
    struct compile_search search = {.member = member};
    if (*member->write->origin)
        ledger_walk(trust->ledger,
                    &(struct ledger_query){WRITES_BY_ORIGIN, .term = member->write->origin},
                    keep_if_of_compile, &search);
    if (!search.has_member)
        visit(context, member);
    EACH (write, &search.writes)
        if (!search.has_member || !visit(context, *write))
            break;
    arena_release(&search.arena);
}

struct head_search {
    struct arena *arena;
    const Cubby__Event *head;
};

static bool keep_if_higher(void *context, const Cubby__Event *event)
{
    struct head_search *search = context;
    if (!search->head ||
        write_rank_in_compile(event->write) > write_rank_in_compile(search->head->write))
        search->head = message_copy(search->arena, &event->base);
    return true;
}

const Cubby__Event *compile_head(struct trust *trust, const Cubby__Event *member,
                                 struct arena *arena)
{
    if (result_kind_of(member->write->kind) == KIND_MANIFEST)
        return member;
    struct head_search search = {arena, NULL};
    compile_walk(trust, member, keep_if_higher, &search);
    return search.head;
}
