/* gcc and clang compile the sources, not the preprocessed text: comments decide warnings, and
 * columns reach objects. So their keys cover the sources too, except the body of a macro that
 * nothing else in the unit names. */
#pragma once

#include "client/build.h"
#include "client/keys/key.h"

/* Adds the files that the step's pass read, and the -D options that can matter. */
MUST_CHECK bool sources_add_to_key(struct build *build, struct step *step, struct key *key,
                                   struct error *err);
/* Adds the same files with nothing left out. */
MUST_CHECK bool sources_add_exactly(struct build *build, const struct step *step, struct key *key);
/* Whether a file that was read, other than a program or library, holds one of the words. */
bool sources_mention(const struct trace *trace, const char *const *words);
/* Whether a script or a program that ran asks for the time, the host or a random number. */
bool sources_ask_the_moment(const struct trace *trace);
/* gcc takes two headers with `#pragma once` for one if their contents and times are equal. Lists
 * the headers that have such a twin. */
struct strings sources_twin_headers(const struct trace *trace);
bool sources_use_clock(const struct trace *trace, const struct command *command);
