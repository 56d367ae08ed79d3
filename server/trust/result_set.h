/* Sets of results, and the walks over the ledger that fill them. */
#pragma once

#include "common/table.h"
#include "server/trust/trust.h"

struct result_ref {
    const char *id;
    uint64_t serial;   /* Of one of its writes. */
    const char *owner; /* As for a restriction. */
    bool named, taken; /* For a decision: it is not merely derived, and its standing changes. */
    uint64_t revoked_before; /* Then, the serial of the revocation that it had, or 0. */
};

/* Each id once for each owner, in the order of adding. */
struct result_set {
    struct arena arena;
    struct table by_id;
    VEC(struct result_ref) members;
    /* If not 0, a write after this serial adds a result again that is listed and not taken. */
    uint64_t renews_after;
    /* If not 0, walks leave out the writes from this serial on. Those that have just come are not
     * yet in the index's file, and a million walks would each search through them in memory. */
    uint64_t before;
};

struct result_ref *result_set_find(const struct result_set *set, const char *id, const char *owner);
void result_set_add(struct result_set *set, struct result_ref ref);
void result_set_add_write(struct result_set *set, const Cubby__Event *event); /* With its owner. */
void result_set_add_children(struct result_set *set, struct trust *trust, struct result_ref parent);
/* These two go on from the members from `first`, at any remove. */
void result_set_add_derived(struct result_set *set, struct trust *trust, size_t first);
void result_set_add_ancestors(struct result_set *set, struct trust *trust, size_t first);
void result_set_release(struct result_set *set);

/* The write that stored this result or else, if none did, the latest. NULL if there is none. */
Cubby__Event *write_of_id(struct trust *trust, const char *id, struct arena *arena);
/* The same as things stood when the write `child` was built from it, or now for 0. */
Cubby__Event *write_of_parent(struct trust *trust, const char *id, uint64_t child,
                              struct arena *arena);
uint64_t write_newest_serial(struct trust *trust); /* Or 0. */
