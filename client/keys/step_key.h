/* The key of one step: fingerprint, tools, arguments, and preprocessed text or input files. */
#pragma once

#include "client/build.h"
#include "client/keys/key.h"

MUST_CHECK bool step_key(struct build *build, const struct step *step, struct digest *digest,
                         struct error *err);
/* Adds the paths of the step's sources and of the directory, as they are. */
void step_key_add_location(struct build *build, const struct step *step, struct key *key);
/* Adds its search path, likewise. */
void step_key_add_search(struct build *build, const struct step *step, struct key *key);
