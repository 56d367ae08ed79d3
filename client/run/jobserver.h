/* make's limit on jobs. A call's first tool runs on the job that make gave it, and each further one
 * takes a token from make's jobserver. Threads may share it. */
#pragma once

#include "client/base/call.h"

#include <stdatomic.h>

struct jobserver {
    bool limits; /* make limits the jobs, whether or not it lets us ask for more. */
    int tokens;  /* -1 without a pipe. */
    atomic_bool own_job_taken;
};

struct job_token {
    enum {
        TOKEN_NONE,
        TOKEN_OWN_JOB,
        TOKEN_FROM_PIPE,
        TOKEN_UNLIMITED
    } kind;
    char byte;
};

void jobserver_open(struct jobserver *jobserver, const struct call *call);
void jobserver_release(struct jobserver *jobserver);
bool jobserver_take(struct jobserver *jobserver, struct job_token *token); /* Never waits. */
void jobserver_give_back(struct jobserver *jobserver, struct job_token *token);
