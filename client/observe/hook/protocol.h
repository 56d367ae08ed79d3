/* How the hook speaks to the observer. */
#pragma once

/* Names a file, to which the hook appends each path that it finds absent, with its NUL. */
#define HOOK_LOG_VARIABLE "CUBBY_HOOK_LOG"

/* A report is faccessat(HOOK_FD, PATH, F_OK, 0, RESOLVED). The call's own result means nothing. */
enum {
    HOOK_FD = -0x637562,
    HOOK_PATH = 1,    /* Argument positions. PATH is NULL for a program's greeting. */
    HOOK_RESOLVED = 4 /* What realpath() made of PATH. */
};
