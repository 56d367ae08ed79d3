/* The connections of the local socket, served by a thread each. A thread that has finished waits in
 * accept() for the next one, so a call does not pay for starting it.
 *
 * A caller of a later release gets no answer but a handover: this daemon ends and hangs up, and the
 * caller starts its own. An earlier one never causes that, so two releases never take turns. */
#pragma once

#include "proto/wire/release.h"
#include "server/agent/requests.h"

struct connections {
    struct agent *agent;
    int listener;
    int wake_fd;           /* An eventfd, written when a caller makes the daemon stop. */
    struct release latest; /* No caller up to this release causes a handover. */

    struct thread_group threads;
    pthread_mutex_t lock;
    size_t accepting;
    struct table open; /* Of descriptors. */
    int64_t last_change_ms;
    bool closing;
    struct arena arena;
    VEC(int) awaiting_stop, awaiting_handover;
    Local__Status *last_status; /* For those who asked it to stop. It may live in `arena`. */
};

MUST_CHECK bool connections_start(struct connections *connections, struct error *err);
int64_t connections_idle_ms(struct connections *connections); /* Negative while one is open. */
/* Stops accepting, lets requests in progress end, and hangs up. */
void connections_close(struct connections *connections);
/* Answers those who asked the daemon to stop, and hangs up on those who await a handover. */
void connections_release(struct connections *connections);
