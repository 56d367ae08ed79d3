/* What a quarantine, a release or a revocation would change. A dry run and the decision itself are
 * the same reach, so they cannot disagree. Nothing here changes anything, or takes a lock. */
#pragma once

#include "server/trust/result_set.h"
#include "server/trust/selection.h"

struct decision {
    enum verb verb;
    const char *note;
    uint64_t report;

    /* One of these names the results. */
    struct strings ids; /* Some may be known only as parents of others, or not at all. */
    const Cubby__Event *write;
    const Cubby__Selection *selection;
    bool with_ancestors; /* The steps that it was made from would only give it again. */
    bool whole_compile;  /* For a selection with a target. A pointer always means that. */

    const char *confirm; /* The digest that its reach must have, or NULL. */
    bool override_audit;
    bool proven, dry_run;
    const char *actor; /* NULL is the server itself. */
    const char *peer, *subject;
};

struct places {
    size_t *items;
    size_t count, capacity;
};

struct reach {
    struct trust *trust;
    const struct decision *decision;
    struct write_search search;
    struct table ids; /* Those of the decision. */
    uint64_t horizon; /* It covers the writes up to this serial. */

    struct result_set results; /* Those that change are `taken`. */
    size_t selected;           /* The first so many are those that the selection itself matched. */
    size_t weighed;
    struct places named, derived; /* Those that are taken. */
    struct places disproved;      /* Those of them that only an override releases. */

    struct result_set rivals; /* Of what a revocation takes. */
    struct reach *freed;      /* Their release, or NULL. */
};

/* Searches the ledger, which can take long. The reach borrows the decision. */
MUST_CHECK bool reach_find(struct reach *reach, struct trust *trust,
                           const struct decision *decision, struct error *err);
/* Marks the results whose standing would change, by the decisions so far. */
void reach_weigh(struct reach *reach);
/* Both again, for what has been written since. Returns the number of those writes. */
size_t reach_catch_up(struct reach *reach);
void reach_release(struct reach *reach); /* Safe on a zeroed reach. */

/* The results that change: the named ones, and then those that were built from them. */
size_t reach_count(const struct reach *reach); /* Accepts NULL. */
const struct result_ref *reach_at(const struct reach *reach, size_t index);
const char *reach_digest(const struct reach *reach, struct arena *arena);
