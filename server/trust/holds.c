#include "server/trust/holds.h"

#include "common/digest.h"
#include "common/sync.h"
#include "common/text.h"

struct slot {
    struct digest id;
    struct hold hold;
};

const char *write_owner(const Cubby__Write *write)
{
    return text_equal(write->placed, "own") ? write->writer : "";
}

const char *decision_owner(const Cubby__Decision *decision, size_t index)
{
    return index < decision->n_owners ? decision->owners[index] : "";
}

static struct hold *find(struct holds *holds, const char *text, const char *owner, bool create)
{
    struct digest id;
    if ((!create && !holds->by_id.count) || !digest_parse(&id, bytes_of(text), 0, NULL))
        return NULL;
    if (*owner) {
        AUTO_FREE char *name = xprintf("%s %s", text, owner);
        id = digest_of(bytes_of(name));
    }
    struct slot *slot = table_get(&holds->by_id, (struct bytes){(const char *)id.hash, HASH_SIZE});
    if (!slot && create) {
        slot = NEW(&holds->arena, struct slot);
        slot->id = id;
        table_put(&holds->by_id, (struct bytes){(const char *)slot->id.hash, HASH_SIZE}, slot);
    }
    return slot ? &slot->hold : NULL;
}

static void apply_to(struct hold *hold, const Cubby__Event *event, bool named)
{
    const Cubby__Decision *decision = event->decision;
    hold->quarantined = text_equal(decision->verb, "quarantine");
    hold->named = hold->quarantined && (hold->named || named);
    hold->proven =
        !text_equal(decision->verb, "release") && (hold->proven || (named && decision->proven));
    if (text_equal(decision->verb, "revoke"))
        hold->revoked = event->serial;
    if (decision->report)
        hold->report = decision->report;
}

void holds_apply(struct holds *holds, const Cubby__Event *event)
{
    const Cubby__Decision *decision = event->decision;
    HOLD(&holds->lock);
    holds->latest = event->serial;
    if (text_equal(decision->verb, "revoke_all"))
        holds->all_revoked = event->serial;
    if (!text_matches(decision->verb, LIST("quarantine", "release", "revoke")))
        return;
    for (size_t i = 0; i < decision->n_ids; i++) {
        struct hold *hold = find(holds, decision->ids[i], decision_owner(decision, i), true);
        if (!hold)
            continue;
        holds->quarantined -= hold->quarantined;
        apply_to(hold, event, i < decision->selected);
        holds->quarantined += hold->quarantined;
    }
}

struct hold holds_in(struct holds *holds, const char *id, const char *owner)
{
    HOLD(&holds->lock);
    const struct hold *found = find(holds, id, owner, false);
    struct hold hold = found ? *found : (struct hold){0};
    if (hold.revoked < holds->all_revoked)
        hold.revoked = holds->all_revoked;
    return hold;
}

struct hold holds_for(struct holds *holds, const char *id, const char *owner)
{
    struct hold all = holds_in(holds, id, "");
    if (!*owner)
        return all;
    struct hold own = holds_in(holds, id, owner);
    return (struct hold){.revoked = own.revoked > all.revoked ? own.revoked : all.revoked,
                         .report = own.report ? own.report : all.report,
                         .quarantined = own.quarantined || all.quarantined,
                         .named = own.named || all.named,
                         .proven = own.proven || all.proven};
}

struct hold holds_on(struct holds *holds, const Cubby__Write *write)
{
    return holds_for(holds, write->id, write_owner(write));
}

uint64_t holds_latest(struct holds *holds)
{
    HOLD(&holds->lock);
    return holds->latest;
}

size_t holds_quarantined(struct holds *holds)
{
    HOLD(&holds->lock);
    return holds->quarantined;
}

void holds_release(struct holds *holds)
{
    table_release(&holds->by_id);
    arena_release(&holds->arena);
}

bool hold_revokes(const struct hold *hold, uint64_t serial)
{
    return hold->revoked > serial || (hold->proven && !hold->quarantined);
}
