/* A daemon is an orphan, and has no say in who adopts it. Some subreapers, such as the runners of
 * build systems, wait until they have no child left. Some inits never wait, and so keep a child
 * that exits as a zombie. */
#pragma once

#include <stdbool.h>

/* Whether a subreaper has adopted this daemon, and has no children but such daemons. */
bool adopter_waits(void);
/* Whether process 1 has adopted it, and shows that it does not reap. */
bool adopter_never_reaps(void);
