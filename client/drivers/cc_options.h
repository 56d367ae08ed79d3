/* The options of gcc's and clang's inner commands (cc1, as, clang -cc1), as their drivers spell
 * them. An option that is not listed is keyed as it stands, and so is every path then. */
#pragma once

#include "client/plan/planner.h"

/* Files each argument of `line` into the step's lists, and sets its bindings and dependency file.
 * Returns the output that the line names, or NULL. */
const char *cc_options_sort(struct planner *planner, struct step *step, const struct strings *line);
void cc_options_note_plugin(struct step *step, const struct strings *words); /* If they name one. */
/* Gives the step a pass that preprocesses as `line` would, silently and with `extra` options. */
struct pass *cc_options_add_pass(struct planner *planner, struct step *step,
                                 const struct strings *line, const char *const *extra);
/* The folders that `line` and the environment put on the search path, in order. */
struct strings cc_options_header_dirs(struct arena *arena, const struct strings *line,
                                      const struct strings *env, bool cxx);
/* The options that decide gcc's built-in search path. */
struct strings cc_options_for_search(struct arena *arena, const struct strings *line);
