/* A build's summary in words. */
#pragma once

#include "proto/builds/page.h"

enum page_length {
    PAGE_BRIEF, /* For a terminal or a job's log. */
    PAGE_FULL,  /* With longer tables, and a timeline. */
};

Cubby__Page *summary_page(struct arena *arena, const struct build_file *file,
                          const Cubby__BuildSummary *summary, enum page_length length);
