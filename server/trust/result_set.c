#include "server/trust/result_set.h"

#include "common/text.h"

struct result_ref *result_set_find(const struct result_set *set, const char *id, const char *owner)
{
    AUTO_FREE char *owned = *owner ? xprintf("%s %s", id, owner) : NULL;
    uintptr_t place = (uintptr_t)table_get(&set->by_id, bytes_of(owned ? owned : id));
    return place ? &set->members.items[place - 1] : NULL;
}

void result_set_add(struct result_set *set, struct result_ref ref)
{
    const struct result_ref *known = result_set_find(set, ref.id, ref.owner);
    if (known &&
        (known->taken || known->serial > set->renews_after || ref.serial <= set->renews_after))
        return;
    ref.id = arena_strdup(&set->arena, ref.id);
    ref.owner = *ref.owner ? arena_strdup(&set->arena, ref.owner) : "";
    PUSH(&set->arena, &set->members, ref);
    const char *name = *ref.owner ? arena_printf(&set->arena, "%s %s", ref.id, ref.owner) : ref.id;
    table_put(&set->by_id, bytes_of(name), (void *)(uintptr_t)set->members.count);
}

void result_set_add_write(struct result_set *set, const Cubby__Event *event)
{
    const struct result_ref *known = result_set_find(set, event->write->id, "");
    if (!known || known->serial != event->serial)
        result_set_add(set, (struct result_ref){event->write->id, event->serial,
                                                .owner = write_owner(event->write)});
}

void result_set_release(struct result_set *set)
{
    table_release(&set->by_id);
    arena_release(&set->arena);
}

struct child_search {
    struct result_set *set;
    const char *owner; /* The parent's. Nobody else can have built from a contributor's copy. */
};

/* A write that only agreed with a stored result says nothing about how that one was made. */
static bool add_child(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    const struct child_search *child_search = context;
    if (placement_of(event->write->placed) != PLACED_SAME &&
        (!*child_search->owner || text_equal(child_search->owner, write_owner(event->write))))
        result_set_add_write(child_search->set, event);
    return true;
}

void result_set_add_children(struct result_set *set, struct trust *trust, struct result_ref parent)
{
    ledger_walk(trust->ledger,
                &(struct ledger_query){WRITES_BY_PARENT, parent.id, .before = set->before},
                add_child, &(struct child_search){set, parent.owner});
}

void result_set_add_derived(struct result_set *set, struct trust *trust, size_t first)
{
    for (size_t i = first; i < set->members.count; i++)
        result_set_add_children(set, trust, set->members.items[i]);
}

static bool has_only_own_writes(const struct result_set *set, struct trust *trust)
{
    EACH (ref, &set->members) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event = ledger_get(trust->ledger, ref->serial, &arena);
        if (event && !*write_owner(event->write))
            return false;
    }
    return true;
}

/* A contributor's word on parents counts only if its own result is what was asked about. */
void result_set_add_ancestors(struct result_set *set, struct trust *trust, size_t first)
{
    bool takes_untrusted = has_only_own_writes(set, trust);
    for (size_t i = first; i < set->members.count; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *child = ledger_get(trust->ledger, set->members.items[i].serial, &arena);
        if (!child || (*write_owner(child->write) && !takes_untrusted))
            continue;
        /* A step that was made again since is nothing that a revoked write was built from. */
        struct restriction restriction = quarantine_of_write(&trust->quarantine, child->write);
        uint64_t as_of = restriction_revokes(&restriction, child->serial) ? child->serial : 0;
        for (size_t j = 0; j < child->write->n_parents; j++) {
            const Cubby__Event *parent =
                write_of_parent(trust, child->write->parents[j], as_of, &arena);
            if (parent)
                result_set_add(set,
                               (struct result_ref){parent->write->id, parent->serial, .owner = ""});
        }
    }
}

static bool prefer_stored(void *serial, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    bool shared = placement_of(event->write->placed) == PLACED_SHARED;
    if (shared || !*(uint64_t *)serial)
        *(uint64_t *)serial = event->serial;
    return !shared;
}

static Cubby__Event *write_before(struct trust *trust, const char *id, uint64_t before,
                                  struct arena *arena)
{
    uint64_t serial = 0;
    ledger_walk(trust->ledger, &(struct ledger_query){WRITES_BY_ID, id, .before = before},
                prefer_stored, &serial);
    return serial ? ledger_get(trust->ledger, serial, arena) : NULL;
}

Cubby__Event *write_of_id(struct trust *trust, const char *id, struct arena *arena)
{
    return write_before(trust, id, 0, arena);
}

Cubby__Event *write_of_parent(struct trust *trust, const char *id, uint64_t child,
                              struct arena *arena)
{
    Cubby__Event *event = write_before(trust, id, child, arena);
    return event ? event : write_of_id(trust, id, arena);
}

uint64_t write_newest_serial(struct trust *trust)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_latest(trust->ledger, WRITES, NULL, &arena);
    return event ? event->serial : 0;
}
