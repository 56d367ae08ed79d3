/* Why a call was no hit. */
#pragma once

#include "client/base/cause.h"
#include "client/run/compile.h"

/* One thing that is to blame, in words that are the same for every call that it affects. */
struct root_cause {
    enum cause cause;
    const char *text;
};

struct explanation {
    struct arena *arena;
    enum cause cause;       /* The first that was given. */
    struct strings reasons; /* For people, the most telling first. */
    VEC(struct root_cause) roots;
    const char *setting; /* With which the call would have been a hit, if that can be shown. */
};

/* Adds a reason. With a cause, it is also a root cause. */
PRINTF(3, 4)
void explanation_add(struct explanation *why, enum cause cause, const char *format, ...);
/* Adds only a root cause, for a reason that has several, or that has this call's own details. */
void explanation_blame(struct explanation *why, enum cause cause, const char *text);

const char *step_outcome_name(enum step_outcome outcome);
