/* Says how two files differ: objects by ELF section, symbol and GPU architecture, also inside CUDA
 * fatbins and HIP bundles. Either file may be hostile. What cannot be parsed is compared as text or
 * as bytes, so this never fails. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

#include <trust.pb-c.h>

/* The result lives in `arena`, borrows nothing, and packs to less than 512 KiB. */
Cubby__Diff *diff_files(struct arena *arena, struct bytes left, struct bytes right);
