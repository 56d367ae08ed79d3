/* Makes the parts of a Page, and words figures for it. All text lives in the arena, and is
 * printable. */
#pragma once

#include "common/text.h"
#include "proto/builds/build_file.h"

Cubby__Page__Fact *page_fact(struct arena *arena, const char *name, const char *value);
/* The lists end with NULL. A table joins the page with its first row. */
Cubby__Page__Table *page_table(struct arena *arena, const char *const *columns);
Cubby__Page__Row *page_add_row(struct arena *arena, Cubby__Page *page, Cubby__Page__Table *table,
                               const char *const *cells);

char *page_duration(struct arena *arena, uint64_t in_ms);
char *page_size_text(struct arena *arena, uint64_t bytes); /* "" for 0, which is not known. */
const char *page_outcome(const char *outcome);             /* Of a call. */
char *page_step_name(struct arena *arena, const char *tool, const char *arch);
const char *page_build_name(const Cubby__Build *build);
