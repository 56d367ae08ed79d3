/* Changes what is served, and says so in the audit log first. */
#pragma once

#include "server/trust/reach.h"

#define SERVER_ACTOR "cubbyd"

/* For a quarantine, a release or a revocation. Leaves what it changed, or would, in a zeroed
 * `reach`. Fails with ERR_CONFLICT if that is not what was confirmed, and with ERR_FAILED if it
 * would release a disproved result without an override. Nothing has changed then. */
MUST_CHECK bool decision_make(struct trust *trust, const struct decision *decision,
                              struct reach *reach, struct error *err);
/* The same for a caller who can only log a failure. */
void decision_enforce(struct trust *trust, const struct decision *decision);

/* Adds a line with any verb, about decision->write if that is set. */
MUST_CHECK bool decision_log(struct trust *trust, const struct decision *decision,
                             struct error *err);
