/* The client's targets. No process starts and no daemon is asked: the input's parts, in turn, are
 * what those would answer. */
#pragma once

#include "../fuzz.h"
#include "client/plan/planner.h"

struct client {
    struct call call;
    struct daemon daemon;
    struct observer observer;
    struct planner planner;
};

/* Starts a call of `argv` in a small project, whose compilers are empty shells in bin/. */
void client_start(struct client *client, struct fuzz *fuzz, const struct strings *argv);
/* The same for "gcc -c a.c -o a.o", with a plan of one step, which has its text. */
struct step *client_start_planned(struct client *client, struct fuzz *fuzz);
void client_release(struct client *client);

void fuzz_plan(struct fuzz *fuzz);
void fuzz_response(struct fuzz *fuzz);
void fuzz_text(struct fuzz *fuzz);
void fuzz_config(struct fuzz *fuzz);
void fuzz_entry(struct fuzz *fuzz);
