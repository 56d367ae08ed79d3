/* Sets of results, and the walks over the ledger that fill them. */
#pragma once

#include "common/table.h"
#include "server/trust/trust.h"

struct result_ref {
    const char *id;
    uint64_t serial;   /* Of one of its writes. */
    const char *owner; /* As for a restriction. */
};

/* Each id once for each owner, in the order of adding. */
struct result_set {
    struct arena arena;
    struct table by_id;
    VEC(struct result_ref) members;
};

const struct result_ref *result_set_find(const struct result_set *set, const char *id,
                                         const char *owner);
void result_set_add(struct result_set *set, struct result_ref ref);
void result_set_add_write(struct result_set *set, const Cubby__Event *event); /* With its owner. */
void result_set_add_derived(struct result_set *set, struct trust *trust);     /* At any remove. */
void result_set_add_ancestors(struct result_set *set, struct trust *trust);   /* Likewise. */
void result_set_release(struct result_set *set);

/* The write that stored this result or else, if none did, the latest. NULL if there is none. */
Cubby__Event *write_of_id(struct trust *trust, const char *id, struct arena *arena);
