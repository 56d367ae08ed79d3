/* A query is a held system call that only asks about a path. The observer looks at the path before
 * the call goes on, and the path may change in between. So the call's own answer is compared with
 * the snapshot: ptrace reads it when the call returns, and under seccomp the observer makes the
 * call itself (proxy.h). A path that answers otherwise is doubted, and nothing that rests on it is
 * stored. */
#pragma once

#include "client/observe/trace.h"

#include <limits.h>
#include <sys/stat.h>

enum query_kind {
    QUERY_NONE, /* The call is no query, or its path is no input. */
    QUERY_OPEN,
    QUERY_STAT,
    QUERY_STATX,
    QUERY_ACCESS,
    QUERY_READLINK,
    QUERY_EXECUTE,
    QUERY_OTHER, /* Its answer cannot be judged. */
};

struct query {
    enum query_kind kind;
    struct seen *seen;
    const char *ending; /* "/" or "/." if the tool asked for a folder in that way. Else "". */
    int flags;          /* O_* for an open, else AT_*. */
    unsigned detail;    /* The mask of statx(), or the mode of access(). */
    uint64_t buffer;    /* Where the answer goes, in the tool's memory. */
    size_t size;
    bool starts; /* The trace says that the path is executed. */
};

struct answer {
    long result; /* As from the kernel: a failure is a negative error number. */
    union {
        struct stat stat;
        struct file_status status; /* Also of the file that was opened. */
        char target[PATH_MAX];     /* The kernel's limit for a link. */
    };
};

const char *query_ending(const char *spelling);
/* For a call that the trace has just noted. `args` are those that follow its path. */
struct query query_of(const struct trace *trace, long number, const uint64_t *args,
                      const char *path, const char *ending);
size_t query_answer_size(const struct query *query, long result); /* The bytes at `buffer`. */
void query_confirm(struct snapshot *snapshot, const struct query *query,
                   const struct answer *answer);
