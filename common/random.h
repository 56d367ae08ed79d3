/* Values that nobody can guess. */
#pragma once

#include "common/arena.h"

char *random_hex(struct arena *arena, size_t bytes); /* At most 128. */
char *random_uuid(struct arena *arena);
