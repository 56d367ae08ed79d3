/* The one line that follows a known toolchain failure on a terminal. */
#pragma once

#include "common/arena.h"

const char *hint_for_messages(struct arena *arena, const char *compiler,
                              struct bytes messages); /* Or NULL. */
