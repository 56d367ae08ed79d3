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
