/* How the hook speaks to the observer: faccessat(HOOK_FD, PATH, F_OK, 0, RESOLVED). The call's own
 * result means nothing. */
#pragma once

enum {
    HOOK_FD = -0x637562,
    HOOK_PATH = 1,    /* Argument positions. PATH is NULL for a program's greeting. */
    HOOK_RESOLVED = 4 /* What realpath() made of PATH. */
};
