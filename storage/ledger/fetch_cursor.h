/* Reads the fetches of one result, run after run. */
#pragma once

#include "storage/ledger/fetches.h"

struct fetch_cursor {
    struct fetches *fetches;
    const char *id;
    struct fetch_key key;
    struct range range;
    bool only_anonymous;

    struct fetch_snapshot snapshot;
    size_t runs_read;
    struct fetch_run *run;
    struct arena arena; /* For the postings of that run. */
    struct postings postings;
    size_t passed;
};

/* Borrows `id`. */
void fetch_cursor_start(struct fetch_cursor *cursor, struct fetches *fetches, const char *id,
                        struct range range, bool only_anonymous);
void fetch_cursor_release(struct fetch_cursor *cursor); /* Safe on a zeroed cursor. */

/* The next fetch, or NULL. A zeroed cursor has none. */
const struct posting *fetch_cursor_peek(struct fetch_cursor *cursor);
/* These two move on from the one that was peeked at. The event has no time yet. */
void fetch_cursor_skip(struct fetch_cursor *cursor);
Cubby__Event *fetch_cursor_take(struct fetch_cursor *cursor, struct arena *arena);
