/* nvcc's intermediate files. Their own names hold the process id and depend on the list of
 * architectures. Each gets a name that follows from its source, its kind and its own
 * architecture. */
#pragma once

#include "client/plan/planner.h"

struct nvcc_files {
    struct planner *planner;
    const char *stem;
    VEC(struct nvcc_file {
        const char *name;
        struct plan_file *file;
        struct pass *pass;
    }) files;
};

void nvcc_files_start(struct nvcc_files *files, struct planner *planner);
/* The base name of the intermediate file that `word` ends with, or NULL. */
const char *nvcc_files_mention(const char *word);
struct nvcc_file *nvcc_files_find(const struct nvcc_files *files, const char *name);
/* Gives `name` its new path. `arch` is empty for a file that all architectures share. */
MUST_CHECK bool nvcc_files_add(struct nvcc_files *files, const char *name, const char *arch,
                               struct nvcc_file **added, struct error *err);
/* The name under which one file includes another, such as "a.fatbin.c". */
const char *nvcc_files_shared_name(const struct nvcc_files *files, const char *name);
