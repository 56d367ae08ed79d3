/* Takes the place of proto/wire/release.c, so that the programs are the release that TEST_FRAME and
 * TEST_VERSION name. TEST_FRAME is added to the version of the frames. */
#include "proto/wire/frame.h"
#include "proto/wire/release.h"

#include <stdlib.h>

struct release release_own(void)
{
    const char *frame = getenv("TEST_FRAME"), *version = getenv("TEST_VERSION");
    return (struct release){(uint8_t)(FRAME_VERSION + (frame ? strtol(frame, NULL, 10) : 0)),
                            version ? version : CUBBY_VERSION};
}
