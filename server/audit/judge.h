/* A judge rebuilds one write's compile, and says what that shows about a result. It acts on
 * nothing. */
#pragma once

#include "server/audit/rebuild.h"

#define MISSED_INPUT                                                                               \
    "each result follows from its own writer's inputs, so the key lacks something in which those " \
    "differ"

enum {
    RANDOM_REBUILDS = 3 /* That show where a step varies, if it differs from the first. */
};

/* It points into the judge. */
struct judgement {
    enum audit_outcome outcome;
    const char *detail;
    const struct rebuilt *made;
    enum verdict verdict; /* With AUDIT_DIFFERS and AUDIT_OTHER_KEY, and otherwise unknown. */
    bool varies;          /* It is confirmed, and so is another result of its step. */
    bool unproven;        /* It may be honest, but is of a step that varies too much to tell. */
};

struct later_rebuild {
    const char *name;
    const struct rebuild *rebuild;
};

/* Set the first three fields. A judge borrows them, and owns its rebuilds. */
struct judge {
    struct auditor *auditor;
    struct trust *trust;
    const Cubby__Write *subject;
    struct arena arena;
    struct rebuild first;
    VEC(struct later_rebuild) later; /* These run only to tell nondeterminism from fault. */
};

/* Makes the first rebuild, and fails as rebuild_run() does. */
MUST_CHECK bool judge_open(struct judge *judge, struct error *err);
/* `write` is the subject, or another result that its compile should give. May rebuild again. */
struct judgement judge_write(struct judge *judge, const Cubby__Write *write);
void judge_release(struct judge *judge); /* Safe on a zeroed judge. */
