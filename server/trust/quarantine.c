#include "server/trust/quarantine.h"

#include "common/sync.h"

#include <xxhash.h>

const char *decision_owner(const Cubby__Decision *decision, size_t index)
{
    return index < decision->n_owners ? decision->owners[index] : "";
}

static struct quarantine_shard *shard_of(struct quarantine_set *quarantine, const char *id)
{
    /* A table goes by the low bits of the same hash. */
    return &quarantine->shards[(XXH3_64bits(id, strlen(id)) >> 48) % QUARANTINE_SHARDS];
}

static struct restriction *find(struct quarantine_shard *shard, const char *id, const char *owner,
                                bool create)
{
    AUTO_FREE char *owned = *owner ? xprintf("%s %s", id, owner) : NULL;
    const char *name = owned ? owned : id;
    struct restriction *found = table_get(&shard->by_id, bytes_of(name));
    if (!found && create) {
        found = NEW(&shard->arena, struct restriction);
        table_put(&shard->by_id, bytes_of(arena_strdup(&shard->arena, name)), found);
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
    if (verb == VERB_REVOKE_ALL)
        quarantine->all_revoked = event->serial;
    bool restricts = verb == VERB_QUARANTINE || verb == VERB_RELEASE || verb == VERB_REVOKE;
    for (size_t i = 0; restricts && i < decision->n_ids; i++) {
        struct quarantine_shard *shard = shard_of(quarantine, decision->ids[i]);
        HOLD(&shard->lock);
        struct restriction *restriction =
            find(shard, decision->ids[i], decision_owner(decision, i), true);
        bool before = restriction->quarantined;
        apply_to(restriction, event, i < decision->selected);
        quarantine->quarantined += (size_t)(restriction->quarantined - before);
    }
    /* Last, so that no daemon hears of a withdrawal and then fetches the result again. */
    quarantine->latest = event->serial;
}

struct restriction quarantine_find(struct quarantine_set *quarantine, const char *id,
                                   const char *owner)
{
    struct quarantine_shard *shard = shard_of(quarantine, id);
    HOLD(&shard->lock);
    const struct restriction *found = find(shard, id, owner, false);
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
    return quarantine->latest;
}

size_t quarantine_count(struct quarantine_set *quarantine)
{
    return quarantine->quarantined;
}

void quarantine_set_release(struct quarantine_set *quarantine)
{
    for (size_t i = 0; i < QUARANTINE_SHARDS; i++) {
        table_release(&quarantine->shards[i].by_id);
        arena_release(&quarantine->shards[i].arena);
    }
}

bool restriction_revokes(const struct restriction *restriction, uint64_t serial)
{
    return restriction->revoked > serial || (restriction->proven && !restriction->quarantined);
}
