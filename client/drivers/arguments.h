/* A first look at a command line, before there is a plan. It decides whether to plan at all, and
 * finds the source, which locates the project. No key rests on it. */
#pragma once

#include "client/observe/trace.h"

/* Replaces each @FILE by its words. The files go into `trace`, unless that is NULL. */
struct strings arguments_expand(struct arena *arena, struct trace *trace,
                                const struct strings *argv);
/* Reads a file of options, likewise. NULL if it is no plain file. */
const char *arguments_read_text(struct arena *arena, struct trace *trace, const char *path);
const char *arguments_source(const struct strings *words); /* NULL if none is named that exists. */
/* The suffix of a source in the language of the command. `source` may be NULL. */
const char *arguments_suffix(const struct strings *words, const char *source);
/* The last value of an option, given as "NAME VALUE" or "NAME=VALUE". */
const char *arguments_value(const struct strings *words, const char *const *names);
/* The first option that matches one of the patterns, not counting other options' values. */
const char *arguments_find(const struct strings *words, const char *const *patterns);
/* A copy with `option` in place of each one that matches, likewise. */
struct strings arguments_replace(struct arena *arena, const struct strings *words,
                                 const char *pattern, const char *option);
/* Declines a command with an option that no stored result can stand for. */
MUST_CHECK bool arguments_admit(const struct strings *words, struct error *err);
/* The same, and declines a command that links, only prints, or uses a stream. */
MUST_CHECK bool arguments_screen(const struct strings *words, const struct strings *env,
                                 struct error *err);

/* For `cubby doctor`, which compiles a source of its own with a user's options. The command without
 * -c, its source and its outputs. `source` is that of arguments_source(), and becomes the one that
 * is named, whether or not it exists. */
struct strings arguments_without_files(struct arena *arena, const struct strings *words,
                                       const char **source);
bool arguments_choose_output(const struct strings *words); /* Otherwise than -c does. */
/* Whether a program can be linked with these options, and needs a GPU toolkit's libraries then. */
bool arguments_need_toolkit_to_link(const struct strings *words, const char *suffix);
