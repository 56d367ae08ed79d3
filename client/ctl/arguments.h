/* The words after a command of cubbyctl, sorted into options and the rest. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct argument {
    const char *option, *value;
};

struct arguments {
    struct arena *arena;
    VEC(struct argument) options;
    struct strings words;
};

/* `known` is NULL-terminated. An option that takes a value is listed with a '=' at its end, and is
 * given as "--name VALUE" or "--name=VALUE". After "--", every word is an ordinary one. */
MUST_CHECK bool arguments_read(struct arguments *arguments, const char *const *words,
                               const char *const *known, struct error *err);
/* The last value, "" for an option without one, or NULL. */
const char *arguments_get(const struct arguments *arguments, const char *option);
struct strings arguments_all(const struct arguments *arguments, const char *option);
