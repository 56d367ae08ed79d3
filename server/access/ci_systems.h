/* What the claims of each CI system's ID tokens mean. Adding a system adds a row. */
#pragma once

struct ci_system {
    const char *name; /* In the file of rules. */

    /* The names of claims. NULL where the system has no such claim. Ids are never used again, as
     * the name of a deleted repository can be. */
    const char *repository_id, *owner_id;
    const char *repository, *ref, *event, *run, *commit, *workflow, *actor;
    /* If the system says whether a ref is protected. Otherwise a rule has to name the refs. */
    const char *ref_is_protected;

    /* Events that run the code of the token's own ref. Others, such as pull_request_target and
     * issue_comment, carry the main branch's ref whatever they go on to build. */
    const char *const *ref_events;
    /* The event that runs a proposed change, under a ref of its own. */
    const char *change_event;
};

const struct ci_system *ci_system_named(const char *name); /* NULL if there is none. */
