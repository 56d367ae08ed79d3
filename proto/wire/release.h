/* Which Cubby this is, as a client and a daemon tell each other. */
#pragma once

#include <stdint.h>

/* Every key hashes it, and every result states it. Raising it leaves every stored entry unused,
 * which is the remedy for a key that proves unsound. */
enum {
    KEY_VERSION = 2
};

/* The daemon learns from this variable which client started it, as "FRAME VERSION". */
#define RELEASE_STARTER_VARIABLE "CUBBY_STARTED_BY"

struct release {
    uint8_t frame; /* The version of the frames, which never falls as `version` rises. */
    const char *version;
};

/* Alone in its file, so that a test can link programs of another release. */
struct release release_own(void);
