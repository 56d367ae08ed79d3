/* What one pass's preprocessed text says. Its digest leaves out the folders of the project's files:
 * each is known only by the order in which it first appears, and by its base name. A step's
 * outputs name those files by the same numbers, so another checkout can put its own paths back. */
#pragma once

#include "client/plan/roots.h"

struct unit_file {
    const char *path;
    const char *alias; /* What the text that a tool gets calls it instead, or NULL. */
    bool movable;
    bool included;      /* Opened by the preprocessor, rather than named by #line. */
    bool begun, system; /* A marker names its first line, and as a system header's. */
};

struct unit_text {
    VEC(struct unit_file) files;
    VEC(size_t) beginnings; /* The files that have begun, in that order. */
    struct digest digest;
    bool names_root; /* One of the project's folders appears outside the markers. */
    /* A marker names a file in such a folder that no search of the project's can have found: by
     * #line, or from a header outside them. */
    bool reaches_root;
    unsigned asks; /* ASKS_* */
};

void unit_text_read(struct unit_text *unit, const struct roots *roots, const struct buf *whole);

/* Puts each file's alias into the line markers. */
void unit_rename_markers(const struct unit_text *unit, struct bytes text, struct buf *out);
/* Between paths and numbers, in a tool's line-marked output and in its messages. */
void unit_hide_markers(const struct unit_text *unit, const struct roots *roots, struct bytes text,
                       struct buf *out);
void unit_show_markers(const struct unit_text *unit, struct bytes text, struct buf *out);
void unit_hide_messages(const struct unit_text *unit, const struct roots *roots, struct bytes text,
                        struct buf *out);
void unit_show_messages(const struct unit_text *unit, struct bytes text, struct buf *out);
/* The fewest folders that hold all movable files: those in a compiler's prefix, or else the others.
 * An output that has one is not portable. */
struct strings unit_folders(const struct unit_text *unit, const struct roots *roots,
                            bool in_prefix);
