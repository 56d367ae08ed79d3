/* The manifest is the shared entry of a whole compile. It is keyed by the plan and the fingerprint,
 * and its dependencies are the files that preprocessing read or missed, so a fresh machine gets the
 * object without preprocessing. */
#pragma once

#include "client/cache/output.h"

/* The look-up is `stuck` if the plan can have no manifest. */
struct lookup manifest_lookup(const struct plan *plan, struct daemon *daemon, bool verifies);
/* On a hit, writes the files and fills `output`. `problem` says why `output` lacks one of them. */
bool manifest_restore(struct lookup *lookup, struct output *output, struct error *problem);
/* Continues from a miss. Does nothing where the inputs rule a manifest out. */
void manifest_store(struct lookup *lookup, const struct inputs *inputs,
                    const struct entry_log *steps, struct output *output);
