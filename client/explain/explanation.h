/* Why a call was no hit. */
#pragma once

#include "client/base/cause.h"
#include "client/run/compile.h"

struct explanation {
    struct arena *arena;
    enum cause cause;       /* The first that was given. */
    struct strings reasons; /* For people, the most telling first. */
};

PRINTF(3, 4)
void explanation_add(struct explanation *why, enum cause cause, const char *format, ...);

/* Of a compile that succeeded. Unless it was a direct hit, this also leaves its compile record. */
struct explanation explain_compile(const struct planner *planner, const struct compilation *done);
/* Of one that failed with `err`, so that the original command runs. */
struct explanation explain_bypass(const struct daemon *daemon, const struct error *err);
