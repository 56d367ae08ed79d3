/* An action's input tree as its Directory messages give it. Folders with equal contents are one
 * message, so a few messages can stand for more folders than any disk holds. Each is read once, and
 * the tree is measured by multiplying, so one beyond the limits is refused before it is expanded.
 */
#pragma once

#include "server/worker/job.h"

enum {
    MAX_TREE_DEPTH = 256,
    /* On average, for its path and for its part of a Directory message. */
    TREE_BYTES_PER_ENTRY = 512,
};

/* A file, a link or a folder. Its name and target are not checked yet. */
struct tree_entry {
    struct bytes name;
    struct digest digest; /* Of a file. */
    bool executable;
    struct bytes target;        /* Its data is NULL unless this is a link. */
    struct tree_folder *folder; /* NULL unless this is a folder. */
};

struct tree_folder {
    struct digest digest;
    struct tree_entry *entries; /* NULL until it is read. */
    size_t count;
    uint64_t coming; /* How often it occurs on the level that is being counted. */
};

/* Returns the root. Fails with ERR_LIMIT if the tree is too deep, or beyond `max_input_files` or
 * `max_input_size`. */
MUST_CHECK const struct tree_folder *input_tree_read(struct job *job,
                                                     const struct settings *settings,
                                                     struct arena *arena, struct error *err);
bool input_tree_too_many(const struct settings *settings, struct error *err); /* Fails so. */
