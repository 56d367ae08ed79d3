/* What one pass's preprocessed text says. Its digest leaves out the folders of the project's files:
 * each is known only by the order in which it first appears, and by its base name. A step's
 * outputs name those files by the same numbers, so another checkout can put its own paths back. */
#pragma once

#include "client/keys/places.h"
#include "common/digest.h"

struct unit_file {
    const char *path;
    bool movable;
    bool included; /* Opened by the preprocessor, rather than named by #line. */
    bool system;
};

struct unit_text {
    VEC(struct unit_file) files;
    struct digest digest;
    bool names_place;        /* One of the project's folders appears outside the markers. */
    bool asks_for_name;      /* The project uses __builtin_FILE() or the like. */
    bool asks_for_signature; /* The project uses __PRETTY_FUNCTION__, other than to assert. */
    bool embeds_files;       /* Its assembly may read a source as data. */
    bool offloads;   /* It has OpenMP or OpenACC regions, which are stored as compressed IR. */
    bool shows_time; /* It has a string that looks like __DATE__, __TIME__ or __TIMESTAMP__. */
};

void unit_text_read(struct unit_text *unit, const struct places *places, const struct buf *whole);

/* Between paths and numbers, in a tool's line-marked output and in its messages. */
void unit_hide_markers(const struct unit_text *unit, const struct places *places, struct bytes text,
                       struct buf *out);
void unit_show_markers(const struct unit_text *unit, struct bytes text, struct buf *out);
void unit_hide_messages(const struct unit_text *unit, const struct places *places,
                        struct bytes text, struct buf *out);
void unit_show_messages(const struct unit_text *unit, struct bytes text, struct buf *out);
/* The fewest folders that hold all movable files. An output that has one is not portable. */
struct strings unit_folders(const struct unit_text *unit, struct arena *arena);
