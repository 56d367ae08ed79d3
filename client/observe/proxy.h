/* Under seccomp the observer never learns what a call that it lets continue returns. So it makes a
 * query itself, and hands the tool the very answer that it has compared with the snapshot. */
#pragma once

#include "client/observe/kernel.h"
#include "client/observe/watch.h"

enum proxy_outcome {
    PROXY_CONTINUE, /* The tool makes the call itself. */
    PROXY_RESULT,   /* The call is to return `*result`. */
    PROXY_SENT      /* It has been answered with a descriptor. */
};

/* For the watch's latest query. `steady` says that no signal but SIGKILL ends the held call,
 * without which the tool's memory must not be written. */
enum proxy_outcome proxy_answer(struct watch *watch, int listener, const struct seccomp_notif *held,
                                bool steady, long *result);
