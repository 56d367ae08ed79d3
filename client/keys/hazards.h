/* Signs, in the files that a run read, that its result follows more than their contents. */
#pragma once

#include "client/call.h"
#include "client/observe/trace.h"

/* Whether a file that was read, other than a program or library, holds one of the words. */
bool hazards_mention(const struct trace *trace, const char *const *words);
/* gcc takes two headers with `#pragma once` for one if their contents and times are equal. Lists
 * the headers that have such a twin. */
struct strings hazards_twin_headers(const struct trace *trace);
bool hazards_use_clock(const struct trace *trace, const struct command *command);
