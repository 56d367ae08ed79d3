/* A tool is a program together with the shared libraries that its loader would choose. */
#pragma once

#include "client/build.h"

struct tool {
    const char *path;
    bool script;          /* And no compiler, as hipcc is. */
    struct digest digest; /* Of its contents and its libraries', wherever they lie. */
    struct trace *trace;  /* What starting it reads and looks for. */
};

/* Searches the PATH of `env`, and records the search in the plan's trace. NULL if there is none. */
const char *tool_search(struct build *build, const char *name, const struct strings *env);
const char *tool_search_past_caches(struct build *build, const char *name,
                                    const struct strings *env);
/* Only while planning: the build's list of tools is not locked. */
MUST_CHECK bool tool_load(struct build *build, const char *name, const struct strings *env,
                          struct tool **tool, struct error *err);
MUST_CHECK bool tool_add_to_step(struct build *build, struct step *step, const char *name,
                                 struct error *err);

bool tools_include(const struct step *step, const char *path); /* As a program or a library. */
