/* Puts the differences between two compile records into words, the most telling first. */
#pragma once

#include "client/explain/explanation.h"

struct comparison {
    const struct plan *plan;
    const struct compilation *done;
    const Entry__CompileRecord *now, *before;
    const char *there; /* As from record_previous(). */
    struct explanation *why;
};

void record_compare(const struct comparison *comparison);
