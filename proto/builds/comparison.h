/* Two builds side by side. */
#pragma once

#include "proto/builds/build_file.h"

Cubby__Page *comparison_page(struct arena *arena, const struct build_file *before,
                             const struct build_file *after);
