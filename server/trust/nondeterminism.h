/* Honest differences. cicc can give several forms of one program for one key, so two compiles of a
 * unit may have different objects and neither be wrong. docs/trust.md has the rules. */
#pragma once

#include "server/trust/results.h"

/* What another compile of the same key was built from. */
struct other_compile {
    struct strings actions; /* Of its steps whose results follow their memory layout. */
    struct strings ids;     /* Of all its steps' results. */
};

struct other_compile other_compile_of(struct trust *trust, const Cubby__Write *served,
                                      const Cubby__Write *rival, struct arena *arena);

/* Whether that compile's differing from `served` proves nothing against either. */
bool nondeterminism_explains(struct trust *trust, const Cubby__Write *served,
                             const struct other_compile *other);

/* Nor does it clear the served result. So that is audited, without a report. If it cannot be, it
 * gets one report, which accuses nobody. Returns that report's number, or 0. */
uint64_t nondeterminism_follow_up(struct trust *trust, const struct finding *finding);
