/* Some tools' output follows the addresses of their own data, as cicc's does. Such a step is run so
 * that those addresses are the same here, on a worker and in an audit: without address
 * randomisation, with a fixed environment, and with scratch paths of one length. The sources' paths
 * still move them, so two checkouts can differ. docs/trust.md has the measurements. */
#pragma once

#include "client/plan/plan.h"

/* The command in that form. False, and unchanged, if `scratch` is too long for it. */
bool repeatable_command(const struct plan *plan, const char *scratch, struct command *command);

/* While this lives, what the calling thread starts has no address randomisation. */
struct fixed_addresses {
    bool on; /* False where the system refuses, as Docker's default profile does. */
    int before;
};

struct fixed_addresses fixed_addresses_begin(bool wanted);
void fixed_addresses_release(struct fixed_addresses *addresses);

/* After a run in that form, gives the scratch paths in its outputs and messages their usual one.
 * `scratch` is as it was for repeatable_command(). */
MUST_CHECK bool repeatable_tidy(struct arena *arena, const struct step *step, const char *scratch,
                                struct printed *printed, struct error *err);
