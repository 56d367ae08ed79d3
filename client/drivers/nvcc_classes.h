/* What each of nvcc's options means for a plan. nvcc carries some out itself, and `--dryrun` then
 * shows nothing of them, so only an option that is classed here lets a call be split into steps. */
#pragma once

#include <stdbool.h>

enum nvcc_class {
    NVCC_PLANNED,   /* All that it does shows in the plan. */
    NVCC_LINK_ONLY, /* It has no effect on a compile. */
    NVCC_IMITATED,  /* It bears on what nvcc does itself, and Cubby does the same. */
    NVCC_WHOLE,     /* nvcc has to run, but the call can be cached as a whole. */
    /* These calls are passed through. */
    NVCC_NO_OBJECT,
    NVCC_LINKS,
    NVCC_REPORTS,  /* It reports on this very run. */
    NVCC_OWN_WORK, /* nvcc does something that a stored result cannot stand for. */
};

struct nvcc_option {
    const char *name, *short_name; /* Without their dashes. */
    bool takes_value;
    enum nvcc_class class;
};

/* The option that `word` spells, or NULL. `value` is set to the value within the word, or NULL. */
const struct nvcc_option *nvcc_classes_find(const char *word, const char **value);
