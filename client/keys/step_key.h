/* The key of one step: fingerprint, tools, arguments, and preprocessed text or input files. Like
 * all in this folder it only reads: the plan, the observations, and files through the snapshot. */
#pragma once

#include "client/keys/fields.h"

/* `step` is the copy that has its text. Fails if an input cannot be read. */
MUST_CHECK bool step_key(const struct plan *plan, const struct step *step, struct cache_key *out,
                         struct error *err);

/* Of what the step's back end makes from this intermediate form. The text, macros and input files
 * are left out, since only the front end reads them. Device libraries stay in. */
MUST_CHECK bool back_end_key(const struct plan *plan, const struct step *step,
                             const struct digest *form, struct cache_key *out);
