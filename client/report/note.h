/* Explains a miss. Every compile that is planned leaves a note of what went into it, under its
 * source's name from the root. The next miss of that source is compared with the note. */
#pragma once

#include "client/report/verdict.h"

/* Leaves the note. For anything but a hit, first sets the verdict's cause and reasons. */
void note_explain(struct build *build, struct verdict *verdict);

struct comparison {
    struct build *build;
    const Entry__Note *now, *before;
    const char *there; /* "the previous compile" or "the shared entry" */
    struct verdict *verdict;
};

/* note_compare.c */
void note_compare(const struct comparison *comparison);
