/* A build's calls along the time, in as few lanes as hold them without overlap. */
#pragma once

#include "proto/builds/build_file.h"

struct span {
    uint64_t start, end;
    uint32_t lane;
};

uint32_t timeline_assign_lanes(struct arena *arena, struct span *spans,
                               size_t count); /* Returns how many. */
/* One for each of the calls, in microseconds from the start of the file's first. */
struct span *timeline_spans(struct arena *arena, const struct build_file *file,
                            const struct build_calls *calls);

/* Of the slowest calls, if a page cannot hold them all. */
Cubby__Page__Timeline *timeline_of(struct arena *arena, const struct build_file *file);
