/* The `split_hip` setting: a device compile that misses runs its front end alone. If this store has
 * seen the same unoptimised bitcode, as after a host-only edit, the back end need not run.
 *
 * The step keeps its key and its entry, which must be those of the compile in one piece. So
 * workers, audits and clients without the setting share results with this one, and check them.
 * Bitcode is never stored, and what leads from it to the object stays local. */
#pragma once

#include "client/build.h"

/* Changes the commands of the steps that qualify. Call it once their text and unit id are known. */
void clang_split_steps(struct build *build);
