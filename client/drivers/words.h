/* Splits the text that drivers print or read into arguments. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

/* A response file, by gcc's rules: white space separates, quotes group, a backslash escapes. */
struct strings words_of_response(struct arena *arena, const char *text);
/* nvcc's file of options, where a single quote is a plain character. */
struct strings words_of_nvcc_file(struct arena *arena, const char *text);
/* NVCC_PREPEND_FLAGS and its like: double quotes group, and stay in the word, as backslashes do. */
struct strings words_of_nvcc_variable(struct arena *arena, const char *text);
/* One shell command, with "$NAME" inside double quotes taken from `env`. Fails with ERR_UNSUPPORTED
 * on anything else that a shell would interpret. Without `env`, the line is only quoted like a
 * command, as in `-###`, and nothing inside quotes expands. */
MUST_CHECK bool words_of_shell(struct arena *arena, const char *line, const struct strings *env,
                               struct strings *words, struct error *err);
