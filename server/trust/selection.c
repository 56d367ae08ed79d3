#include "server/trust/selection.h"

#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "proto/entry/selection.h"

#include <string.h>

struct search {
    struct ledger *ledger;
    const Cubby__Selection *selection;
    write_visit_fn *visit;
    void *context;
    char origin[HASH_HEX_SIZE + 1]; /* The last that was looked at, and whether it has the part. */
    bool origin_matches;
};

static bool has_part(struct search *search, const char *origin)
{
    if (strlen(origin) != HASH_HEX_SIZE)
        return false;
    if (text_equal(search->origin, origin))
        return search->origin_matches;
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_latest(search->ledger, ORIGINS_BY_HASH, origin, &arena);
    memcpy(search->origin, origin, sizeof search->origin);
    search->origin_matches = event && origin_has_part(event->origin, search->selection->part);
    return search->origin_matches;
}

static bool is_by(const Cubby__Write *write, const char *writer)
{
    AUTO(arena) arena = {0};
    struct strings names = writer_names(&arena, write);
    return strings_have(&names, writer);
}

static bool filter(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct search *search = context;
    const Cubby__Selection *selection = search->selection;
    if ((*selection->writer && !is_by(event->write, selection->writer)) ||
        !strstr(event->write->source, selection->source) ||
        (*selection->part && !has_part(search, event->write->origin)))
        return true;
    return search->visit(search->context, event);
}

static bool stop_unless_own(void *found, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    *(bool *)found = !*write_owner(event->write);
    return !*(bool *)found;
}

static bool aim_at_target(struct ledger *ledger, const char *target, struct ledger_query *query,
                          struct arena *arena, struct error *err)
{
    struct digest key;
    if (!digest_parse(&key, bytes_of(target), 0, NULL)) {
        const Cubby__Event *event = ledger_latest(ledger, WRITES_BY_KEY, target, arena);
        if (!event)
            return FAIL(err, ERR_NOT_FOUND, "the ledger has no key that starts with %s", target);
        struct ledger_query prefix = {WRITES_BY_KEY, .term = target};
        query->index = WRITES_BY_KEY;
        query->term = event->write->key;
        return ledger_count(ledger, &prefix) ==
                   ledger_count(ledger,
                                &(struct ledger_query){WRITES_BY_KEY, .term = query->term}) ||
               FAIL(err, ERR_INVALID, "several keys start with %s", target);
    }

    struct entry_action form = entry_action_of(arena, key.hash);
    const struct ledger_query tries[] = {
        {WRITES_BY_ACTION, .term = hex_of(arena, form.digest.hash)},
        {WRITES_BY_ACTION, .term = target},
        {WRITES_BY_ID, .term = target},
        {WRITES_BY_OUTPUT, .term = target},
    };
    /* A contributor may call its own action by any hash, and must not hide a shared result so. */
    const struct ledger_query *chosen = NULL;
    bool shared = false;
    for (size_t i = 0; i < COUNT(tries) && !shared; i++) {
        ledger_walk(ledger, &tries[i], stop_unless_own, &shared);
        if (shared || (!chosen && ledger_latest(ledger, tries[i].index, tries[i].term, arena)))
            chosen = &tries[i];
    }
    if (!chosen)
        return FAIL(err, ERR_NOT_FOUND, "the ledger has no key, id or file %s", target);
    query->index = chosen->index;
    query->term = chosen->term;
    return true;
}

bool writes_select(struct trust *trust, const Cubby__Selection *selection, uint64_t before,
                   write_visit_fn *visit, void *context, struct error *err)
{
    AUTO(arena) arena = {0};
    struct search search = {trust->ledger, selection, visit, context, "", false};
    struct ledger_query query = {.index = *selection->writer ? WRITES_BY_WRITER : WRITES,
                                 .term = *selection->writer ? selection->writer : NULL,
                                 .before = before,
                                 .since_ms = selection->since_ms,
                                 .until_ms = selection->until_ms};
    if (!selection_check(selection, err))
        return false;
    if (*selection->target && !aim_at_target(search.ledger, selection->target, &query, &arena, err))
        return false;
    ledger_walk(search.ledger, &query, filter, &search);
    return true;
}
