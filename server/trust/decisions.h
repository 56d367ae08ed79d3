/* Changes what is served, and says so in the audit log first. */
#pragma once

#include "server/trust/result_set.h"
#include "server/trust/selection.h"

#define SERVER_ACTOR "cubbyd"

struct decision {
    enum verb verb;
    const char *note;
    uint64_t report;

    /* One of these names the results. */
    struct strings ids; /* Some may be known only as parents of others, or not at all. */
    const Cubby__Event *write;
    const Cubby__Selection *selection;
    bool with_ancestors; /* The steps that it was made from would only give it again. */
    bool proven, dry_run;
    const char *actor; /* NULL is the server itself. */
    const char *peer, *subject;
};

/* For a quarantine, a release or a revocation. Fills `affected` with the results whose standing
 * changes: first the `*named` ones, then those that were built from them. */
MUST_CHECK bool decision_make(struct trust *trust, const struct decision *decision,
                              struct result_set *affected, size_t *named, struct error *err);
/* The same for a caller who can only log a failure. */
void decision_enforce(struct trust *trust, const struct decision *decision);

/* Adds a line with any verb, about decision->write if that is set. */
MUST_CHECK bool decision_log(struct trust *trust, const struct decision *decision,
                             struct error *err);
