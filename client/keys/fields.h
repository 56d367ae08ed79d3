/* The fields that several kinds of key have in common. */
#pragma once

#include "client/plan/plan.h"

struct cache_key {
    struct digest digest;
    bool names_root; /* It holds one of the project's folders, so no other checkout has it. */
};

/* A key while its fields are being added. */
struct key_fields {
    const struct plan *plan;
    const struct step *step; /* NULL for a whole compile. */
    struct key key;
    bool names_root;
};

struct key_fields fields_start(const struct plan *plan, const struct step *step,
                               const char *purpose);
struct cache_key fields_finish(struct key_fields *fields);

/* For text that is keyed as it stands, and not through placeholders. */
void fields_add_literal(struct key_fields *fields, const char *label, const char *text);
void fields_add_literals(struct key_fields *fields, const char *label, const struct strings *list);
/* The paths of the sources and of the directory, as they are. */
void fields_add_location(struct key_fields *fields);
void fields_add_search(struct key_fields *fields); /* The step's search path, likewise. */
/* Which of these paths are one folder. A compiler drops a search folder that it has had before. */
void fields_add_same_folders(struct key_fields *fields, const struct strings *paths);
/* `as_in_debug` adds the other paths that debug information has, such as the directory. */
struct strings fields_source_paths(const struct key_fields *fields, bool as_in_debug);
