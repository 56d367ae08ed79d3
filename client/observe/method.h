/* The methods of observation. Each starts a process so that its system calls, and those of its
 * descendants, reach a `struct watch`. */
#pragma once

#include "client/observe/watch.h"
#include "common/process.h"

/* A running process tree. */
struct watched {
    struct watch *watch;
    struct process_spec spec;
    int events; /* Readable when serve() has work; or -1. */
    int done;   /* Readable when the first process has ended; or -1 if that must be polled. */
    int status;
    struct rusage usage; /* Of the first process and those that it has waited for. */
    bool steady;         /* Once a held call has been taken, only SIGKILL ends it. */
    pthread_t tracer;
};

struct method {
    const char *name;
    /* Fails with ERR_DENIED, and with nothing run, where the system refuses the method. */
    bool (*start)(struct watched *watched, struct error *err);
    void (*serve)(struct watched *watched);
    void (*finish)(struct watched *watched); /* Sets `status` and closes the descriptors. */
};

/* False in a PID namespace that has another's /proc, where a number means another process. */
bool method_has_own_proc(void);

extern const struct method method_seccomp, method_ptrace, method_none;
