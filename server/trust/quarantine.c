#include "server/trust/quarantine.h"

#include "common/digest.h"
#include "common/sync.h"
#include "common/text.h"

struct slot {
    struct digest id;
    struct restriction restriction;
};

const char *write_owner(const Cubby__Write *write)
{
    return text_equal(write->placed, "own") ? write->writer : "";
}

const char *decision_owner(const Cubby__Decision *decision, size_t index)
{
    return index < decision->n_owners ? decision->owners[index] : "";
}

static struct restriction *find(struct quarantine_set *quarantine, const char *text,
                                const char *owner, bool create)
{
    struct digest id;
    if ((!create && !quarantine->by_id.count) || !digest_parse(&id, bytes_of(text), 0, NULL))
        return NULL;
    if (*owner) {
        AUTO_FREE char *name = xprintf("%s %s", text, owner);
        id = digest_of(bytes_of(name));
    }
    struct slot *slot =
        table_get(&quarantine->by_id, (struct bytes){(const char *)id.hash, HASH_SIZE});
    if (!slot && create) {
        slot = NEW(&quarantine->arena, struct slot);
        slot->id = id;
        table_put(&quarantine->by_id, (struct bytes){(const char *)slot->id.hash, HASH_SIZE}, slot);
    }
    return slot ? &slot->restriction : NULL;
}

static void apply_to(struct restriction *restriction, const Cubby__Event *event, bool named)
{
    const Cubby__Decision *decision = event->decision;
    restriction->quarantined = text_equal(decision->verb, "quarantine");
    restriction->named = restriction->quarantined && (restriction->named || named);
    restriction->proven = !text_equal(decision->verb, "release") &&
                          (restriction->proven || (named && decision->proven));
    if (text_equal(decision->verb, "revoke"))
        restriction->revoked = event->serial;
    if (decision->report)
        restriction->report = decision->report;
}

void quarantine_apply(struct quarantine_set *quarantine, const Cubby__Event *event)
{
    const Cubby__Decision *decision = event->decision;
    HOLD(&quarantine->lock);
    quarantine->latest = event->serial;
    if (text_equal(decision->verb, "revoke_all"))
        quarantine->all_revoked = event->serial;
    if (!text_matches(decision->verb, LIST("quarantine", "release", "revoke")))
        return;
    for (size_t i = 0; i < decision->n_ids; i++) {
        struct restriction *restriction =
            find(quarantine, decision->ids[i], decision_owner(decision, i), true);
        if (!restriction)
            continue;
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
