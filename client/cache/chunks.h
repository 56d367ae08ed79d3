/* Content-defined chunking. Most of a generated source comes from headers that other units include
 * too. Cut at the same lines, those parts are the same blobs, and are stored and uploaded once. */
#pragma once

#include "common/buf.h"

/* Returns the first chunk of `rest`, and steps past it. `whole_size` is that of the whole text. A
 * small text is one chunk, and none has more than 129. */
struct bytes chunks_next(struct bytes *rest, size_t whole_size);
