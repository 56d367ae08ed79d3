/* A trace lists the paths that some work touched and how, in the order of first use. Paths keep
 * their spelling; a relative one starts at the call's directory. One thread owns a trace. */
#pragma once

#include "client/observe/snapshot.h"

/* The values are stored in entries. */
enum {
    ACCESS_LOOK = 1 << 0, /* Whether it exists, and as what. */
    ACCESS_READ = 1 << 1,
    ACCESS_LIST = 1 << 2,
    ACCESS_EXECUTE = 1 << 3,
    ACCESS_LINK = 1 << 4, /* Where it points. */
    ACCESS_WRITE = 1 << 5,
    ACCESS_APPEND = 1 << 6,
    ACCESS_REMOVE = 1 << 7,
    ACCESS_MAKE = 1 << 8,   /* A folder, link or device was created. */
    ACCESS_UPDATE = 1 << 9, /* Written in place, or touched. */

    ACCESS_STAMP = 1 << 10, /* Which file it is, and its time. Only in a local manifest. */
    ACCESS_CONTENTS = ACCESS_READ | ACCESS_LIST,
    ACCESS_INPUT = ACCESS_LOOK | ACCESS_CONTENTS | ACCESS_EXECUTE | ACCESS_LINK,
    ACCESS_AMEND = ACCESS_APPEND | ACCESS_UPDATE, /* Written without being emptied first. */
    ACCESS_CHANGE = ACCESS_WRITE | ACCESS_AMEND | ACCESS_REMOVE | ACCESS_MAKE,
};

struct access {
    const char *path;
    unsigned how;
    struct seen
        *seen; /* The state before. NULL for a scratch file, or one that was written first. */
    bool ambient;
    bool linked; /* Its target is an input: it is a link, or it matters that it is none. */
};

struct trace {
    struct snapshot *snapshot;
    const char *scratch; /* Files below it are the call's own, and no input. May be NULL. */
    VEC(struct access *) accesses;
    struct table by_path;
    const char *doubt; /* Why the list may be incomplete. */
    bool hardware;     /* The work asked about this machine's processors. */
};

/* False if the path is a stream or special file, which the work must not consume. */
bool trace_add(struct trace *trace, const char *path, unsigned how);
struct access *trace_find(const struct trace *trace, const char *path);
/* Whether the result can depend on the path's earlier state, rather than the path on the work. */
bool access_is_input(const struct access *access);
bool access_reads_file(const struct access *access);
void trace_add_input(struct trace *trace, const struct access *access);
/* An input as an entry lists it, where ACCESS_LINK is there only if it matters. */
void trace_add_seen(struct trace *trace, struct seen *seen, unsigned how, bool ambient);
void trace_merge(struct trace *trace, const struct trace *more); /* Its inputs and its doubts. */
/* A path for which the work may have got something other than the recorded state, or NULL. */
const char *trace_doubted(const struct trace *trace);
/* An input that no longer holds, or NULL. Those of `checked`, which may be NULL, have just held. */
const char *trace_changed(const struct trace *trace, const struct trace *checked);
void trace_release(struct trace *trace);
