/* Sets of results, and the walks over the ledger that fill them. */
#pragma once

#include "common/table.h"
#include "server/cache/namespace.h"

struct member {
    const char *id;
    uint64_t serial;   /* Of one of its writes. */
    const char *owner; /* As for a hold. */
};

/* Each id once for each owner, in the order of adding. */
struct lineage {
    struct arena arena;
    struct table by_id;
    VEC(struct member) members;
};

const struct member *lineage_find(const struct lineage *set, const char *id, const char *owner);
void lineage_add(struct lineage *set, struct member member);
void lineage_add_write(struct lineage *set, const Cubby__Event *event); /* With its owner. */
void lineage_add_derived(struct lineage *set, struct namespace *ns);    /* At any remove. */
void lineage_add_ancestors(struct lineage *set, struct namespace *ns);  /* Likewise. */
void lineage_release(struct lineage *set);

/* The write that stored this result or else, if none did, the latest. NULL if there is none. */
Cubby__Event *write_of_id(struct namespace *ns, const char *id, struct arena *arena);
