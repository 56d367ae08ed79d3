/* Which results may not be served: the sum of the ledger's decisions, in memory.
 *
 * A quarantine stops a result until it is released, whoever writes it again. A revocation stops the
 * writes that came before it, so an honest compile can bring the same bytes back, unless a rebuild
 * has proven them wrong.
 *
 * Anyone can work out an id, and a contributor can claim anything about its own results. So a
 * restriction that rests on such a result has an owner, and stops that contributor's copy alone. */
#pragma once

#include "common/arena.h"
#include "common/table.h"
#include "proto/entry/ledger_enums.h"

#include <stdatomic.h>

struct restriction {
    uint64_t revoked; /* The serial of its latest revocation. */
    uint64_t report;
    bool quarantined;
    bool named; /* Quarantined for itself, not for what it was built from. */
    bool proven;
};

enum {
    QUARANTINE_SHARDS = 256
};

struct quarantine_shard {
    pthread_mutex_t lock;
    struct arena arena;
    struct table by_id;
};

/* Every look-up asks it. One table of a million ids would stop them all while it grows. */
struct quarantine_set {
    struct quarantine_shard shards[QUARANTINE_SHARDS];
    _Atomic uint64_t all_revoked, latest; /* Serials. */
    atomic_size_t quarantined;
};

/* `event` is a decision. One thread at a time applies them. */
void quarantine_apply(struct quarantine_set *quarantine, const Cubby__Event *event);
/* The restriction with exactly that owner, which is "" for everyone. Zeroed if there is none. */
struct restriction quarantine_find(struct quarantine_set *quarantine, const char *id,
                                   const char *owner);
/* All that stops that owner's copy. */
struct restriction quarantine_of_copy(struct quarantine_set *quarantine, const char *id,
                                      const char *owner);
struct restriction quarantine_of_write(struct quarantine_set *quarantine,
                                       const Cubby__Write *write);
uint64_t quarantine_latest_serial(struct quarantine_set *quarantine); /* Of a decision. */
size_t quarantine_count(struct quarantine_set *quarantine);
void quarantine_set_release(struct quarantine_set *quarantine);

const char *decision_owner(const Cubby__Decision *decision, size_t index);

/* Whether the write with this serial is gone for good. */
bool restriction_revokes(const struct restriction *restriction, uint64_t serial);
