/* A bucket has no index, so cubbyctl reads the statement of every entry in it. Of one that cannot
 * be listed, it reads only those for the key that is asked about. */
#pragma once

#include "client/ctl/ctl.h"
#include "proto/signed/signed_bucket.h"

#define NEEDS_SERVER                                                                               \
    "this needs a team server: a bucket has no reports, no record of fetches and no workers"

struct listed {
    const char *name; /* Of its object. */
    Cubby__Entry *view;
    struct digest action;
    struct standing_query query;
    bool placed;                      /* It lies where look-ups go, and not among the evidence. */
    bool accepted;                    /* By the keyring. Otherwise nothing that it says counts. */
    bool has_part, origin_has_digest; /* Those of the selection. */
};

struct listed_entries {
    struct listed **items;
    size_t count, capacity;
};

struct catalog {
    struct signed_bucket *bucket;
    const struct wait_limit *wait;
    struct arena *arena;
    const Cubby__Selection *selection;
    struct listed_entries all; /* Newest first. */
};

/* Reads the decisions too. It goes on if they cannot be followed, and warns. */
MUST_CHECK bool catalog_read(struct catalog *catalog, struct ctl *ctl,
                             const Cubby__Selection *selection, struct error *err);
/* Those that match the selection. Fails with ERR_NOT_FOUND if its target is not there. */
MUST_CHECK bool catalog_select(const struct catalog *catalog, struct listed_entries *chosen,
                               struct error *err);
/* The same for a list, in which a target need not be one result's. */
MUST_CHECK bool catalog_search(const struct catalog *catalog, struct listed_entries *chosen,
                               struct error *err);
/* Those of that one's compile, newest first. It is one of them. */
struct listed_entries catalog_compile_of(const struct catalog *catalog, struct listed *member);
/* Sets the view's state to that under these decisions. */
void listed_show_state(struct listed *listed, const struct decisions *decisions);
/* Reads the whole of it again. Fails with ERR_NOT_FOUND if another has taken its place. */
MUST_CHECK bool listed_read(const struct catalog *catalog, const struct listed *listed,
                            struct object *object, struct arena *arena, struct signed_entry *entry,
                            struct error *err);

/* Runs `work` for each of them, several at once, until one fails otherwise than with ERR_NOT_FOUND.
 */
typedef bool listed_work_fn(const struct catalog *catalog, struct listed *listed,
                            struct error *err);
MUST_CHECK bool catalog_each(const struct catalog *catalog, const struct listed_entries *entries,
                             listed_work_fn *work, struct error *err);

/* bucket_calls.c: answers a method of the service cubby.v1.Trust from the bucket itself. */
MUST_CHECK bool bucket_call(struct ctl *ctl, const char *method, const void *request, void *reply,
                            struct error *err);
/* bucket_decisions.c */
MUST_CHECK bool bucket_act(struct ctl *ctl, const Cubby__ActRequest *request,
                           Cubby__ActResponse *reply, struct error *err);
