/* Cancellation. Ending signals are held back and watched through a descriptor, so that every wait
 * can notice them, end its children and clean up before the process dies by the same signal. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <stdbool.h>

struct cancel {
    int signals;  /* Readable while a signal is pending. */
    int given_up; /* Readable after cancel_give_up(). */
    sigset_t before;
    bool started;
};

enum {
    CANCEL_FDS = 2
};

void cancel_start(struct cancel *cancel);         /* Before any thread starts. */
void cancel_give_up(const struct cancel *cancel); /* Ends the work of other threads. */
void cancel_resume(const struct cancel *cancel);  /* Undoes that, once they have ended. */
void cancel_fill(const struct cancel *cancel, struct pollfd fds[CANCEL_FDS]);
bool cancel_wait(const struct cancel *cancel, int timeout_ms); /* True if cancelled. */
void cancel_release(struct cancel *cancel); /* A pending signal now takes its course. */
