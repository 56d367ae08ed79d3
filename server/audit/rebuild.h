/* Makes a client's result again on a worker.
 *
 * For one of the client's entries the whole compile is replayed, in the rootfs that the client
 * sent and by this server's own `cubby`. So the keys are worked out again too, and a result that
 * was filed under another compile's key does not come back. Any other result's Action runs as it
 * is. */
#pragma once

#include "server/audit/auditor.h"

struct rebuilt {
    struct digest action;
    const uint8_t *key; /* NULL for a plain action. */
    Reapi__ActionResult *result;
    Cubby__Write *write;
    bool varies;
};

/* In the order of making. */
struct rebuild {
    struct rebuilt *items;
    size_t count, capacity;
};

struct given {
    const uint8_t *key;
    const Cubby__Write *write;
};

/* How a replay is to treat the steps whose results follow their memory layout. */
struct guidance {
    VEC(struct given) given; /* These results are taken as they are, and are not in the rebuild. */
    bool random_layout;
};

/* `guidance` may be NULL. The error says, for an admin, why there is no rebuild. */
MUST_CHECK bool rebuild_run(struct auditor *auditor, struct trust *trust, const Cubby__Write *write,
                            const struct guidance *guidance, struct arena *arena,
                            struct rebuild *rebuild, struct error *err);
/* The writer sent all that an audit needs, but for keys that this server's `cubby` no longer makes.
 * It cannot feign that: a client with today's keys takes no result that states older ones. */
bool rebuild_has_old_keys(struct trust *trust, const Cubby__Write *write);
const struct rebuilt *rebuild_find(const struct rebuild *rebuild, const char *action);
