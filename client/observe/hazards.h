/* Signs, in the files that a run read, that its result follows more than their contents. */
#pragma once

#include "client/base/call.h"
#include "client/observe/trace.h"

/* Whether a file that was read, other than a program or library, holds one of the words. */
bool hazards_mention(const struct trace *trace, const char *const *words);
/* Whether a tool turned a time into a date, as for __DATE__, __TIME__ and __TIMESTAMP__. */
bool hazards_use_clock(const struct trace *trace, const struct command *command);
