/* A folder of builds, with one file for each (proto/builds/build_file.h). The local daemon and each
 * namespace of a team server have one. Threads may share it.
 *
 * Adding a call is one write, which is not synced. The totals are written behind the calls when the
 * file is closed, so listing the folder reads only the end of each file. That happens at the first
 * use. Nothing here fails a caller: a call that cannot be written is only counted. */
#pragma once

#include "proto/builds/build_file.h"

struct build_limits {
    uint64_t
        size; /* Beyond either, the writer with the most loses the build that was idle longest. */
    size_t count;
    int64_t retention_ms;
};

struct build_store;

struct build_store *build_store_open(const char *dir, struct build_limits limits);
void build_store_close(struct build_store *store); /* Accepts NULL. */

struct build_addition {
    const char *key;           /* The call joins the latest build with this key, */
    int64_t longest_pause_ms;  /* unless this is set, and that build has been idle for longer. */
    const Cubby__Build *about; /* Its names fill those that the build lacks. */
    /* Without a number it gets the next. With one that the build has passed, it is ignored. */
    Cubby__BuildCall *call;
    /* If set, it is told of the call before any other is added. */
    void (*added)(void *context, const Cubby__Build *build, bool has_new_names,
                  const Cubby__BuildCall *call);
    void *context;
};

void build_store_add(struct build_store *store, const struct build_addition *addition);
/* Removes the builds that were past the retention at that time. It must be one that has come, even
 * if the clock has jumped ahead. */
void build_store_expire(struct build_store *store, int64_t surely_now_ms);

/* Visits the builds, the one with the latest call first. The visitor copies what it keeps. */
void build_store_list(struct build_store *store, void (*visit)(void *, const Cubby__BuildRecord *),
                      void *context);
bool build_has_cause(const Cubby__BuildRecord *head, const char *cause);
/* Appends that build's file, with its present totals. */
MUST_CHECK bool build_store_read(struct build_store *store, const char *id, struct buf *out,
                                 struct error *err);
