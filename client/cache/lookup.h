/* Finds and stores a result whose key is not complete until its needs are known. Under such a key
 * lies a pointer that lists the needs; hashing their present state gives the next key. So a result
 * is reached only by a caller for whom all its needs are as they were, and one key has one
 * result. */
#pragma once

#include "client/build.h"

#include <entry.pb-c.h>

enum {
    ENTRY_VERSION = 1
};

struct lookup {
    struct build *build;
    const struct step *step;  /* NULL for the whole compile. */
    struct digest key;        /* The latest key. */
    struct needs met;         /* What it covers beyond the first. */
    bool expected;            /* There is a result, which is being compiled again. */
    bool by_chance;           /* That result stays, although the fresh one is in another form. */
    struct ancestry ancestry; /* Of the result that was found or stored. */
    bool stuck;               /* The way cannot be continued, so nothing is stored. */
};

/* Follows pointers from lookup->key. NULL on a miss. */
Local__Entry *lookup_find(struct lookup *lookup);
/* Continues from a miss. */
MUST_CHECK bool lookup_store(struct lookup *lookup, const struct needs *needs, Local__Entry *entry,
                             struct error *err);
