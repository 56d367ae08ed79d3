#include "server/trust/lineage.h"

#include "common/text.h"
#include "server/entry_form.h"
#include "server/result_id.h"

#include <string.h>

enum {
    LEAST_DIGITS = 8
};

const struct member *lineage_find(const struct lineage *set, const char *id, const char *owner)
{
    AUTO_FREE char *name = xprintf("%s %s", id, owner);
    uintptr_t place = (uintptr_t)table_get(&set->by_id, bytes_of(name));
    return place ? &set->members.items[place - 1] : NULL;
}

void lineage_add(struct lineage *set, struct member member)
{
    if (lineage_find(set, member.id, member.owner))
        return;
    member.id = arena_strdup(&set->arena, member.id);
    member.owner = *member.owner ? arena_strdup(&set->arena, member.owner) : "";
    PUSH(&set->arena, &set->members, member);
    table_put(&set->by_id, bytes_of(arena_printf(&set->arena, "%s %s", member.id, member.owner)),
              (void *)(uintptr_t)set->members.count);
}

void lineage_add_write(struct lineage *set, const Cubby__Event *event)
{
    const struct member *known = lineage_find(set, event->write->id, "");
    if (!known || known->serial != event->serial)
        lineage_add(set,
                    (struct member){event->write->id, event->serial, write_owner(event->write)});
}

void lineage_release(struct lineage *set)
{
    table_release(&set->by_id);
    arena_release(&set->arena);
}

struct descent {
    struct lineage *set;
    const char *owner; /* The parent's. Nobody else can have built from a contributor's copy. */
};

/* A write that only agreed with a stored result says nothing about how that one was made. */
static bool add_child(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    const struct descent *descent = context;
    if (!text_equal(event->write->placed, "same") &&
        (!*descent->owner || text_equal(descent->owner, write_owner(event->write))))
        lineage_add_write(descent->set, event);
    return true;
}

void lineage_add_derived(struct lineage *set, struct space *space)
{
    for (size_t i = 0; i < set->members.count; i++)
        ledger_walk(space->trust->ledger,
                    &(struct ledger_query){WRITES_BY_PARENT, .term = set->members.items[i].id},
                    add_child, &(struct descent){set, set->members.items[i].owner});
}

static bool has_only_own_writes(const struct lineage *set, struct space *space)
{
    EACH (member, &set->members) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event = ledger_get(space->trust->ledger, member->serial, &arena);
        if (event && !*write_owner(event->write))
            return false;
    }
    return true;
}

/* A contributor's word on parents counts only if its own result is what was asked about. */
void lineage_add_ancestors(struct lineage *set, struct space *space)
{
    bool takes_hearsay = has_only_own_writes(set, space);
    for (size_t i = 0; i < set->members.count; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *child =
            ledger_get(space->trust->ledger, set->members.items[i].serial, &arena);
        if (!child || (*write_owner(child->write) && !takes_hearsay))
            continue;
        for (size_t j = 0; j < child->write->n_parents; j++) {
            const Cubby__Event *parent = write_of_id(space, child->write->parents[j], &arena);
            if (parent)
                lineage_add(set, (struct member){parent->write->id, parent->serial, ""});
        }
    }
}

static bool prefer_stored(void *serial, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    bool shared = text_equal(event->write->placed, "shared");
    if (shared || !*(uint64_t *)serial)
        *(uint64_t *)serial = event->serial;
    return !shared;
}

Cubby__Event *write_of_id(struct space *space, const char *id, struct arena *arena)
{
    uint64_t serial = 0;
    ledger_walk(space->trust->ledger, &(struct ledger_query){WRITES_BY_ID, .term = id},
                prefer_stored, &serial);
    return serial ? ledger_get(space->trust->ledger, serial, arena) : NULL;
}

struct search {
    struct ledger *ledger;
    const Cubby__Selection *selection;
    write_visit_fn *visit;
    void *context;
    char origin[HASH_HEX_SIZE + 1]; /* The last that was looked at, and whether it has the part. */
    bool origin_matches;
};

static bool is_hash_prefix(const char *text)
{
    size_t length = strlen(text);
    return length >= LEAST_DIGITS && length <= HASH_HEX_SIZE &&
           strspn(text, "0123456789abcdef") == length;
}

/* "nvcc=13.0" also means 13.0.88, and "host compiler=12.2" also "gcc 12.2.0". */
static bool part_matches(const Cubby__Part *part, const char *wanted)
{
    const char *version = text_after(wanted, part->name);
    if (!version || *version++ != '=')
        return text_starts(part->hash, wanted);
    for (const char *at = part->version; (at = strstr(at, version)); at++) {
        if ((at == part->version || at[-1] == ' ') && !text_is_word_char(at[strlen(version)]))
            return true;
    }
    return false;
}

static bool has_part(struct search *search, const char *origin)
{
    if (strlen(origin) != HASH_HEX_SIZE)
        return false;
    if (text_equal(search->origin, origin))
        return search->origin_matches;
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_latest(search->ledger, ORIGINS_BY_HASH, origin, &arena);
    memcpy(search->origin, origin, sizeof search->origin);
    search->origin_matches = false;
    for (size_t i = 0; event && i < event->origin->n_toolchain; i++)
        search->origin_matches |=
            part_matches(event->origin->toolchain[i], search->selection->part);
    return search->origin_matches;
}

static bool filter(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct search *search = context;
    const Cubby__Selection *selection = search->selection;
    if ((*selection->writer && !text_equal(event->write->writer, selection->writer)) ||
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
    if (!is_hash_prefix(target))
        return FAIL(err, ERR_INVALID, "'%s' is no key: give 8 to 64 lower-case hex digits", target);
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

bool writes_select(struct space *space, const Cubby__Selection *selection, uint64_t before,
                   write_visit_fn *visit, void *context, struct error *err)
{
    AUTO(arena) arena = {0};
    struct search search = {space->trust->ledger, selection, visit, context, "", false};
    struct ledger_query query = {.index = *selection->writer ? WRITES_BY_WRITER : WRITES,
                                 .term = *selection->writer ? selection->writer : NULL,
                                 .before = before,
                                 .since_ms = selection->since_ms,
                                 .until_ms = selection->until_ms};
    const char *equals = strchr(selection->part, '=');
    if (*selection->part && (equals ? !equals[1] : !is_hash_prefix(selection->part)))
        return FAIL(err, ERR_INVALID,
                    "'%s' is no part: give NAME=VERSION, or at least 8 digits of its hash",
                    selection->part);
    if (selection->until_ms && selection->since_ms > selection->until_ms)
        return FAIL(err, ERR_INVALID, "the time window ends before it starts");
    if (*selection->target && !aim_at_target(search.ledger, selection->target, &query, &arena, err))
        return false;
    ledger_walk(search.ledger, &query, filter, &search);
    return true;
}
