/* A miss, and an earlier compile of its source. */
#pragma once

#include "client/explain/explanation.h"

#include <entry.pb-c.h>

struct comparison {
    const struct plan *plan;
    const struct compilation *done;
    const Entry__CompileRecord *now, *before;
    const char *there; /* Names the earlier compile for people. */
    struct explanation *why;
};

/* A record's text with this call's paths. */
const char *comparison_show(const struct comparison *comparison, ProtobufCBinaryData field);
const char *comparison_list(struct arena *arena, struct strings names); /* The first few. */
void comparison_blame_each(const struct comparison *comparison, enum cause cause,
                           const struct strings *names, const char *what);

/* compare_toolchain.c. These and the next add what they find to `why`. */

struct toolchain_change {
    const char *architectures; /* The earlier list, if it differs. */
    bool other_version;        /* Of another part. */
};

struct toolchain_change compare_toolchain(const struct comparison *comparison);
void explain_kept_architectures(const struct comparison *comparison, const char *before);

/* compare_options.c */

/* Returns the macros that differ too, but that no input names. */
struct strings compare_options(const struct comparison *comparison);
bool compare_arguments(const struct comparison *comparison); /* As typed. True if they differ. */

/* compare_files.c */

void compare_files(const struct comparison *comparison, bool only_of_project);
