/* Settings are a table. Each is a key in a config file and a CUBBY_* variable, and fills one field
 * of the program's own struct. A bad line never stops the reading: it adds a message to `problems`
 * and leaves the setting as it was. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

enum setting_type {
    SETTING_TEXT,     /* const char *; NULL when empty */
    SETTING_PATH,     /* const char *; a leading "~/" is the home folder */
    SETTING_URL,      /* const char *, from url_parse(); it may hold a password */
    SETTING_BOOL,     /* bool */
    SETTING_CHOICE,   /* int or enum: the index in `choices` */
    SETTING_FLAGS,    /* unsigned: any of `choices`, with commas; each is the bit of its index */
    SETTING_COUNT,    /* uint64_t */
    SETTING_SIZE,     /* uint64_t, in bytes */
    SETTING_DURATION, /* uint64_t, in milliseconds */
    SETTING_SHARE,    /* double, from 0 to 1 */
};

struct setting {
    const char *name; /* Lower case, with underscores. */
    enum setting_type type;
    size_t offset;
    const char *fallback; /* The default, as a user would type it. */
    const char *help;
    const char *const *choices;
    bool secret;  /* Never shown. */
    bool project; /* A project's file may set it, and so may whoever wrote that project. */
};

struct config_origin {
    const char *value, *place; /* As typed; and "default", "FILE:LINE" or the variable. */
    bool maybe_meant;          /* Something that was ignored may have been meant to set it. */
};

struct config {
    struct arena *arena;
    const struct setting *table;
    size_t count;
    void *values;
    struct config_origin *origins; /* One for each setting. */
    struct strings problems;
};

/* Fills `values` with the defaults. */
void config_start(struct config *config, struct arena *arena, const struct setting *table,
                  size_t count, void *values);
/* `name` may differ in letter case and have '-' for '_'. The error names `place`. A private
 * key in place of a path or a text is an error, and sets a stand-in that is safe to show. */
MUST_CHECK bool config_set(struct config *config, const char *name, const char *value,
                           const char *place, struct error *err);
bool config_is_default(const struct config *config, const char *name); /* Nothing has set it. */
/* Whether it was misspelt or misplaced, or may have stood in what could not be read. */
bool config_is_maybe_meant(const struct config *config, const char *name);
void config_read_file(struct config *config, const char *path, bool required);
/* Reads a project's file, after all the others. It may name only settings that are marked
 * `project`, and changes only those that still have their default. */
void config_read_project(struct config *config, const char *path);
/* Reads CUBBY_* variables. An unknown one is a problem only if it looks like a misspelt setting. */
void config_read_env(struct config *config, const struct strings *env);

/* The items of a value such as "a=1, b=2". Empty for NULL. */
struct strings settings_list(struct arena *arena, const char *value);
/* The text of a file that a setting names. NULL gives NULL. */
MUST_CHECK bool settings_file(struct arena *arena, const char *path, const char **text,
                              struct error *err);
