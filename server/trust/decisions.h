/* Changes what is served, and says so in the audit log first. */
#pragma once

#include "server/trust/result_set.h"
#include "server/trust/selection.h"

#define SERVER_ACTOR "cubbyd"

struct decision {
    const char *verb; /* "quarantine", "release" or "revoke" */
    const char *actor, *peer, *subject, *note;
    uint64_t report;
    bool proven, dry_run;

    /* One of these two names the results. */
    const Cubby__Selection *selection;
    const Cubby__Event *write;
    bool with_ancestors; /* The steps that it was made from would only give it again. */
};

/* Fills `affected` with the results whose standing changes: first the `*named` ones, then those
 * that were built from them. */
MUST_CHECK bool decision_make(struct trust *trust, const struct decision *decision,
                              struct result_set *affected, size_t *named, struct error *err);
/* The same for a caller who can only log a failure. */
void decision_enforce(struct trust *trust, const struct decision *decision);

/* Adds a line with any verb, about decision->write if that is set. */
MUST_CHECK bool decision_log(struct trust *trust, const struct decision *decision,
                             struct error *err);
