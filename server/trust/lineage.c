#include "server/trust/lineage.h"

#include "common/text.h"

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

void lineage_add_derived(struct lineage *set, struct namespace *ns)
{
    for (size_t i = 0; i < set->members.count; i++)
        ledger_walk(ns->trust->ledger,
                    &(struct ledger_query){WRITES_BY_PARENT, .term = set->members.items[i].id},
                    add_child, &(struct descent){set, set->members.items[i].owner});
}

static bool has_only_own_writes(const struct lineage *set, struct namespace *ns)
{
    EACH (member, &set->members) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event = ledger_get(ns->trust->ledger, member->serial, &arena);
        if (event && !*write_owner(event->write))
            return false;
    }
    return true;
}

/* A contributor's word on parents counts only if its own result is what was asked about. */
void lineage_add_ancestors(struct lineage *set, struct namespace *ns)
{
    bool takes_hearsay = has_only_own_writes(set, ns);
    for (size_t i = 0; i < set->members.count; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *child =
            ledger_get(ns->trust->ledger, set->members.items[i].serial, &arena);
        if (!child || (*write_owner(child->write) && !takes_hearsay))
            continue;
        for (size_t j = 0; j < child->write->n_parents; j++) {
            const Cubby__Event *parent = write_of_id(ns, child->write->parents[j], &arena);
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

Cubby__Event *write_of_id(struct namespace *ns, const char *id, struct arena *arena)
{
    uint64_t serial = 0;
    ledger_walk(ns->trust->ledger, &(struct ledger_query){WRITES_BY_ID, .term = id}, prefer_stored,
                &serial);
    return serial ? ledger_get(ns->trust->ledger, serial, arena) : NULL;
}
