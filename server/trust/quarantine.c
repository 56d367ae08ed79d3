#include "server/trust/quarantine.h"

#include "common/sync.h"

const char *decision_owner(const Cubby__Decision *decision, size_t index)
{
    return index < decision->n_owners ? decision->owners[index] : "";
}

static struct restriction *find(struct quarantine_set *quarantine, const char *id,
                                const char *owner, bool create)
{
    AUTO_FREE char *owned = *owner ? xprintf("%s %s", id, owner) : NULL;
    const char *name = owned ? owned : id;
    struct restriction *found = table_get(&quarantine->by_id, bytes_of(name));
    if (!found && create) {
        found = NEW(&quarantine->arena, struct restriction);
        table_put(&quarantine->by_id, bytes_of(arena_strdup(&quarantine->arena, name)), found);
    }
    return found;
}

static void apply_to(struct restriction *restriction, const Cubby__Event *event, bool named)
{
    const Cubby__Decision *decision = event->decision;
    enum verb verb = verb_of(decision->verb);
    restriction->quarantined = verb == VERB_QUARANTINE;
    restriction->named = restriction->quarantined && (restriction->named || named);
    restriction->proven =
        verb != VERB_RELEASE && (restriction->proven || (named && decision->proven));
    if (verb == VERB_REVOKE)
        restriction->revoked = event->serial;
    if (decision->report)
        restriction->report = decision->report;
}

void quarantine_apply(struct quarantine_set *quarantine, const Cubby__Event *event)
{
    const Cubby__Decision *decision = event->decision;
    enum verb verb = verb_of(decision->verb);
    HOLD(&quarantine->lock);
    quarantine->latest = event->serial;
    if (verb == VERB_REVOKE_ALL)
        quarantine->all_revoked = event->serial;
    if (verb != VERB_QUARANTINE && verb != VERB_RELEASE && verb != VERB_REVOKE)
        return;
    for (size_t i = 0; i < decision->n_ids; i++) {
        struct restriction *restriction =
            find(quarantine, decision->ids[i], decision_owner(decision, i), true);
        quarantine->quarantined -= restriction->quarantined;
        apply_to(restriction, event, i < decision->selected);
        quarantine->quarantined += restriction->quarantined;
    }
}

struct restriction quarantine_find(struct quarantine_set *quarantine, const char *id,
                                   const char *owner)
{
    HOLD(&quarantine->lock);
    const struct restriction *found = find(quarantine, id, owner, false);
    struct restriction restriction = found ? *found : (struct restriction){0};
    if (restriction.revoked < quarantine->all_revoked)
        restriction.revoked = quarantine->all_revoked;
    return restriction;
}

struct restriction quarantine_of_copy(struct quarantine_set *quarantine, const char *id,
                                      const char *owner)
{
    struct restriction all = quarantine_find(quarantine, id, "");
    if (!*owner)
        return all;
    struct restriction own = quarantine_find(quarantine, id, owner);
    return (struct restriction){.revoked = own.revoked > all.revoked ? own.revoked : all.revoked,
                                .report = own.report ? own.report : all.report,
                                .quarantined = own.quarantined || all.quarantined,
                                .named = own.named || all.named,
                                .proven = own.proven || all.proven};
}

struct restriction quarantine_of_write(struct quarantine_set *quarantine, const Cubby__Write *write)
{
    return quarantine_of_copy(quarantine, write->id, write_owner(write));
}

uint64_t quarantine_latest_serial(struct quarantine_set *quarantine)
{
    HOLD(&quarantine->lock);
    return quarantine->latest;
}

size_t quarantine_count(struct quarantine_set *quarantine)
{
    HOLD(&quarantine->lock);
    return quarantine->quarantined;
}

void quarantine_set_release(struct quarantine_set *quarantine)
{
    table_release(&quarantine->by_id);
    arena_release(&quarantine->arena);
}

bool restriction_revokes(const struct restriction *restriction, uint64_t serial)
{
    return restriction->revoked > serial || (restriction->proven && !restriction->quarantined);
}
