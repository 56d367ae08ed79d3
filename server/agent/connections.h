/* The connections of the local socket, served by a thread each. A thread that has finished waits in
 * accept() for the next one, so a call does not pay for starting it. */
#pragma once

#include "common/sync.h"
#include "server/agent/agent.h"
#include "server/agent/succession.h"

struct connections {
    struct agent *agent;
    const struct succession *succession;
    int listener;
    int wake_fd; /* An eventfd, written when a caller makes the daemon stop. */

    struct thread_group crew;
    pthread_mutex_t lock;
    size_t accepting;
    struct table open; /* Of descriptors. */
    int64_t last_change_ms;
    bool closing;
    struct arena arena;
    VEC(int) stoppers, successors;
};

MUST_CHECK bool connections_start(struct connections *connections, struct error *err);
int64_t connections_idle_ms(struct connections *connections); /* Negative while one is open. */
/* Stops accepting, lets requests in progress end, and hangs up. */
void connections_close(struct connections *connections);
/* Answers those who asked the daemon to stop. Hangs up on later versions, which then start their
 * own. */
void connections_release(struct connections *connections);
