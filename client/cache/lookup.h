/* Finds and stores a result whose key is not complete until its dependencies are known. Under such
 * a key lies a pointer that lists them; hashing their present state gives the next key. So a result
 * is reached only by a caller for whom all its dependencies are as they were, and one key has one
 * result. */
#pragma once

#include "client/cache/ancestry.h"
#include "client/daemon/daemon.h"
#include "client/keys/dependencies.h"

/* How fresh results compared with the cached ones, in a call that compiles them again. */
struct verification {
    size_t steps; /* That had a cached result. */
    bool whole;   /* The whole compile had one. */
    bool differed;
    bool by_chance; /* A result is another, which a step's memory layout explains. */
    bool whole_by_chance;
    uint64_t report; /* The number of the server's report, or 0. */
};

/* The entries that look-ups found or stored, in the order in which to share them. */
struct entry_log {
    VEC(Local__Put *) puts;
    bool has_new;
    struct verification verification;
};

void entry_log_append(struct arena *arena, struct entry_log *log, const struct entry_log *more);
/* Their keys and those of the plan's notes, as Local.Entry.related has them. */
ProtobufCBinaryData entry_log_related(const struct plan *plan, const struct entry_log *log);

/* The caller sets the first five fields. */
struct lookup {
    const struct plan *plan;
    const struct step *step; /* NULL for the whole compile. */
    struct daemon *daemon;
    bool verifies;        /* A cached result is compared with the fresh one, and not used. */
    struct cache_key key; /* The latest. */

    struct dependencies met;  /* What it covers beyond the first. */
    bool expected;            /* Under `verifies`, there is a result. */
    bool stuck;               /* The way cannot be continued, so nothing is stored. */
    struct ancestry ancestry; /* Of the result that was found or stored. */
    struct entry_log log;
    VEC(ProtobufCBinaryData) varying_keys; /* See verify_name_varying(). */
};

/* Follows pointers from the key. NULL on a miss. */
Local__Entry *lookup_find(struct lookup *lookup);
/* Continues from a miss. */
MUST_CHECK bool lookup_store(struct lookup *lookup, const struct dependencies *dependencies,
                             Local__Entry *entry, struct error *err);
