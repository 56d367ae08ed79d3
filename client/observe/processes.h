/* The processes of one run, so that all of them can be killed and none is left as a zombie. Threads
 * may share the list. */
#pragma once

#include "common/arena.h"

#include <pthread.h>
#include <sys/types.h>

struct run_process {
    pid_t pid;
    int handle; /* Stays with the process when its number goes to another; or -1. */
    bool killed;
};

struct processes {
    pthread_mutex_t lock;
    VEC(struct run_process) members; /* Parents come before their children. */
};

/* These two are for a process that is held in a system call, so that its number is its own. */
void processes_add(struct processes *processes, struct arena *arena, pid_t pid);
void processes_kill_held(struct processes *processes, struct arena *arena, pid_t pid);

/* From here on this process adopts orphans, which an init might never reap. */
void processes_kill(struct processes *processes);
/* Waits for those that were killed, once the first process has been waited for. */
void processes_reap(struct processes *processes, pid_t first);
void processes_release(struct processes *processes);

/* Reaps the other orphans that have ended, and adopts no more. No run may be going on. */
void processes_stop_adopting(void);
