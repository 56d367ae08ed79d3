/* Finds the writes that a person means by a key, an id, a file, a writer, a time, a source, a state
 * or a part of a toolchain. */
#pragma once

#include "server/trust/trust.h"

#include <trust.pb-c.h>

/* The event lasts until the function returns. False ends the search. */
typedef bool write_visit_fn(void *context, const Cubby__Event *event);

/* It borrows the selection, and needs no release. */
struct write_search {
    struct trust *trust;
    const Cubby__Selection *selection;
    enum ledger_index index;
    struct digest_hex digest; /* The index's term, if that is a digest. */
    bool digest_in_origin;    /* No result has the selection's digest. */
    struct digest_hex origin; /* The last that was looked at, and whether it matches. */
    bool origin_matches;
    bool without_pointers; /* The caller may set this once the search has started. */
};

bool write_is_by(const Cubby__Write *write, const char *writer); /* Under any of its names. */

/* Fails with ERR_INVALID for a malformed selection or an ambiguous target, and
 * with ERR_NOT_FOUND for an unknown one. */
MUST_CHECK bool write_search_start(struct write_search *search, struct trust *trust,
                                   const Cubby__Selection *selection, struct error *err);
bool write_search_matches(struct write_search *search, const Cubby__Event *event);
/* Visits the writes that match. Of `range`, only the serials and the order count. */
void write_search_walk(struct write_search *search, struct ledger_query range,
                       write_visit_fn *visit, void *context);
/* Counts the writes or their compiles. False if that would read too many: there may be more. */
bool write_search_count(struct write_search *search, bool compiles, uint64_t *count);

/* Visits the writes of that write's compile, newest first. It is one of them. */
void compile_walk(struct trust *trust, const Cubby__Event *member, write_visit_fn *visit,
                  void *context);
/* The write with that compile's object, or else what comes closest. */
const Cubby__Event *compile_head(struct trust *trust, const Cubby__Event *member,
                                 struct arena *arena);
