/* gcc and clang compile the sources, not the preprocessed text: comments decide warnings, columns
 * reach objects, and some pragmas expand macros only then. So their keys hold the sources whole. */
#pragma once

#include "client/build.h"
#include "client/keys/key.h"

/* Adds the files that the step's pass read. */
MUST_CHECK bool sources_add_to_key(struct build *build, const struct step *step, struct key *key,
                                   struct error *err);
/* What the directives of the files that a run read may do: DIRECTIVES_* of keys/directives.h. */
unsigned sources_directives(struct build *build, const struct trace *trace,
                            const struct command *command);
