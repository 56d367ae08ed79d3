/* The client's targets. No process starts and no daemon is asked: the input's parts, in turn, are
 * what those would answer. */
#pragma once

#include "../fuzz.h"
#include "client/build.h"

/* Starts a build of `argv` in a small project, whose compilers are empty shells in bin/. */
void fuzz_build_start(struct fuzz *fuzz, struct build *build, const struct strings *argv);
/* The same for "gcc -c a.c -o a.o", with a plan of one step. */
struct step *fuzz_build_planned(struct fuzz *fuzz, struct build *build);

void fuzz_plan(struct fuzz *fuzz);
void fuzz_response(struct fuzz *fuzz);
void fuzz_text(struct fuzz *fuzz);
void fuzz_config(struct fuzz *fuzz);
void fuzz_entry(struct fuzz *fuzz);
