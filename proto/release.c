#include "proto/release.h"

#include "proto/frame.h"

struct release release_own(void)
{
    return (struct release){FRAME_VERSION, CUBBY_VERSION};
}
