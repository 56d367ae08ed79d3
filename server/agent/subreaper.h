/* A daemon cannot get out from under a subreaper: whatever it does, that process adopts it. Some
 * subreapers, such as the runners of build systems, wait until they have no child left. */
#pragma once

#include <stdbool.h>

/* Whether a subreaper has adopted this daemon, and has no children but such daemons. */
bool subreaper_waits(void);
