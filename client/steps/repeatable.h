/* Some tools' output follows the addresses of their own data, as cicc's does. Such a step is run so
 * that those addresses are the same here, on a worker and in an audit: without address
 * randomisation, with a fixed environment, and with scratch paths of one length. The sources' paths
 * still move them, so two checkouts can differ. docs/trust.md has the measurements. */
#pragma once

#include "client/build.h"

/* The command in that form. False, and unchanged, if `scratch` is too long for it. */
bool repeatable_command(const struct build *build, const char *scratch, struct command *command);

/* While this lives, what the calling thread starts has no address randomisation. */
struct fixed_addresses {
    bool on; /* False where the system refuses, as Docker's default profile does. */
    int before;
};

struct fixed_addresses fixed_addresses_begin(bool wanted);
void fixed_addresses_release(struct fixed_addresses *addresses);

/* While this lives, a step that follows its layout is ready for a repeatable run on this thread. */
struct repeatable_run {
    struct step *step;
    struct command original;
    struct fixed_addresses addresses;
};

struct repeatable_run repeatable_run_begin(const struct build *build, struct step *step);
void repeatable_run_release(struct repeatable_run *run);

/* After a run, here or on a worker, gives the scratch paths in its outputs their usual form. */
MUST_CHECK bool repeatable_tidy(struct build *build, struct step *step, struct error *err);
/* What the step's entry claims: "yes", "no", or "" if the question does not arise. */
const char *repeatable_claim(const struct step *step);
