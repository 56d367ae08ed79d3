/* The words after a command of cubbyctl, and their values as people type them. A function that
 * reads an option leaves its result alone if the option is absent. All fail with ERR_INVALID. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <trust.pb-c.h>

struct argument {
    const char *option, *value;
};

struct arguments {
    struct arena *arena;
    VEC(struct argument) options;
    struct strings words; /* Those that are no options. */
};

/* `argv` starts with the program's name. `known` is NULL-terminated, and lists an option that takes
 * a value as "--name=". It uses getopt's state, so a process can call it once. */
MUST_CHECK bool arguments_read(struct arguments *args, const struct strings *argv,
                               const char *const *known, struct error *err);
/* The last value, "" for an option without one, or NULL. */
const char *arguments_get(const struct arguments *args, const char *option);
struct strings arguments_all(const struct arguments *args, const char *option);
const char *arguments_key(const struct arguments *args); /* The first word, --key, or NULL. */

/* The first word, as a report's number. */
MUST_CHECK bool arguments_report(const struct arguments *args, uint64_t *number, struct error *err);
/* Such as "90s", "30m", "2h", "3d" or "1w". */
MUST_CHECK bool arguments_duration(const struct arguments *args, const char *option,
                                   uint64_t *in_ms, struct error *err);
MUST_CHECK bool arguments_number(const struct arguments *args, const char *option, uint64_t *number,
                                 struct error *err);
/* The option's value or "". Digits come in lower case. An empty or repeated one is an error. */
MUST_CHECK bool arguments_filter(const struct arguments *args, const char *option, char **value,
                                 struct error *err);
/* --before, --after and --limit. */
MUST_CHECK bool arguments_page(const struct arguments *args, uint64_t *before, uint64_t *after,
                               uint32_t *limit, struct error *err);
/* The key, and the options that select writes. */
MUST_CHECK Cubby__Selection *arguments_selection(const struct arguments *args, struct error *err);
