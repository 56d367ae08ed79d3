/* How the hook speaks to the observer: through a log in shared memory, which only grows. */
#pragma once

#include "status.h"

#define HOOK_LOG_VARIABLE "CUBBY_HOOK_LOG" /* Names the log's file. */

/* The kernel ignores the upper half of a descriptor argument. With this mark there, the observer
 * lets statx() and openat() pass unseen. */
#define HOOK_MARK 0x63756262U

enum {
    /* Only what is used takes memory. Every 1,000 search folders take about 7 MB in C++, and
     * without the log each of their look-ups would be slow. */
    HOOK_LOG_ROOM = 1 << 30
};

enum hook_report {
    HOOK_LOADED,     /* A greeting, when a program starts. */
    HOOK_OPENS,      /* A greeting, at its first open(). */
    HOOK_RESOLVES,   /* A greeting, at its first realpath(). */
    HOOK_RESOLVED,   /* The first path leads to the second, or nowhere if that is empty. */
    HOOK_UNRESOLVED, /* The path leads nowhere, and its folder has been reported. */
    HOOK_ABSENT,
    HOOK_READ /* Opening the path gave a file with this stamp. */
};

struct hook_record {
    _Atomic uint32_t size; /* Of the whole record, a multiple of 8. It is written last. */
    uint32_t kind;
    char data[]; /* A path with its NUL, and then the second path or the stamp, if the kind has one.
                  */
};

struct hook_log {
    int64_t settled_before; /* A file that changed later is opened in the observer's sight. */
    _Atomic uint64_t used;  /* Beyond the room if a record was lost. */
    char records[HOOK_LOG_ROOM];
};
