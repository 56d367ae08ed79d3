/* The folders that differ from one checkout to the next: the project's root, the build folder and
 * temporary folders. Shared entries hold a placeholder for each. A wrong guess here costs hits,
 * because whatever is looked up through a placeholder is then checked at the reader's own path. */
#pragma once

#include "client/call.h"
#include "client/keys/key.h"
#include "common/buf.h"

/* The scratch folder's name in keys, in objects and on workers. */
#define SCRATCH_ALIAS "/.cubby/tmp"
/* Starts a placeholder. In hidden text, the byte itself is doubled. */
#define PLACEHOLDER '\1'

struct anchor {
    const char *path;
    char mark;
    const char *relative; /* Its name under `paths = relative`, or NULL to follow its parent. */
};

struct places {
    struct arena *arena;
    const char *pwd, *scratch;
    const char *source; /* As the command spells it. */
    const char *root, *build;
    bool root_known, build_known; /* From a setting or a marker file, rather than assumed. */
    VEC(struct anchor) anchors;   /* The longest first. */
};

void places_find(struct places *places, const struct call *call, const char *source,
                 const char *scratch);
bool places_is_plain(const char *path); /* No tool would quote or escape it. */

const char *places_absolute(const struct places *places, const char *path);
/* Whether both spell one path. False if `right` is NULL. */
bool places_same(const struct places *places, const char *left, const char *right);
const char *places_alias_scratch(const struct places *places, const char *text);
void places_hide_bytes(const struct places *places, struct bytes text, struct buf *out);
void places_show_bytes(const struct places *places, struct bytes text, struct buf *out);
const char *places_hide(const struct places *places, const char *text);
const char *places_show(const struct places *places, const char *text);
void places_add_hidden(const struct places *places, struct key *key, const char *label,
                       const struct strings *list);
bool places_hold(const struct places *places,
                 const char *path); /* It lies in one of the folders. */
bool places_appear(const struct places *places, struct bytes text);
bool places_are_named(const struct places *places, struct bytes text); /* Hiding would change it. */
/* Whether a source's folder may be left out of a step's key. The system's own folders stay in. */
bool places_movable(const struct places *places, const char *path);

const char *places_source_name(const struct places *places); /* From the root. */
/* Names a translation unit: the same in every checkout, and different for two objects that may be
 * linked together. Without a known root it holds absolute paths, unless `may_repeat`. */
const char *places_unit_name(const struct places *places, const char *output, bool may_repeat);
/* The -ffile-prefix-map options for `paths = relative`, the most specific one last. */
struct strings places_prefix_maps(const struct places *places);
