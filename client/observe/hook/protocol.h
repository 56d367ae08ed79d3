/* How the hook speaks to the observer. */
#pragma once

/* Names a file, to which the hook appends each path that it finds absent, with its NUL. */
#define HOOK_LOG_VARIABLE "CUBBY_HOOK_LOG"

/* A report is faccessat(HOOK_FD, PATH, F_OK, KIND, REAL). The call's own result means nothing. */
enum {
    HOOK_FD = -0x637562,
    HOOK_PATH = 1, /* Argument positions. */
    HOOK_KIND = 3,
    HOOK_REAL = 4
};

enum hook_report {
    HOOK_OPENS,    /* A greeting, at a program's first open(). */
    HOOK_RESOLVES, /* A greeting, at its first realpath(). */
    HOOK_RESOLVED  /* PATH leads to REAL, which is another path. */
};
