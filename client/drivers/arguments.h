/* A first look at a command line, before there is a plan. It decides whether to plan at all, and
 * finds the source, which locates the project. No key rests on it. */
#pragma once

#include "client/build.h"

/* Replaces each @FILE by its words. Once planning has begun, the files go into its trace. */
struct strings arguments_expand(struct build *build, const struct strings *argv);
/* Reads a file of options, likewise. NULL if it is no plain file. */
const char *arguments_read_text(struct build *build, const char *path);
const char *arguments_source(const struct strings *words); /* NULL if none is named that exists. */
/* The last value of an option, given as "NAME VALUE" or "NAME=VALUE". */
const char *arguments_value(const struct strings *words, const char *const *names);
/* The first option that matches one of the patterns, not counting other options' values. */
const char *arguments_find(const struct strings *words, const char *const *patterns);
/* Declines a command with an option that no stored result can stand for. */
MUST_CHECK bool arguments_admit(struct build *build, const struct strings *words,
                                struct error *err);
/* The same, and declines a command that links, only prints, or uses a stream. */
MUST_CHECK bool arguments_screen(struct build *build, const struct strings *words,
                                 const struct strings *env, struct error *err);
