#include "proto/wire/release.h"

#include "proto/wire/frame.h"

struct release release_own(void)
{
    return (struct release){FRAME_VERSION, CUBBY_VERSION};
}
