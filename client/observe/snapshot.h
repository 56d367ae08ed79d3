/* A snapshot holds the state in which one call first found each path. Keys and manifests are made
 * from it, so they describe what the tools saw, and a later change is noticed instead of recorded.
 * Threads may share it. */
#pragma once

#include "client/observe/hook/status.h"
#include "common/arena.h"
#include "common/digest.h"
#include "common/table.h"

#include <stdatomic.h>
#include <unistd.h>

enum file_type {
    FILE_ABSENT,
    FILE_PLAIN,
    FILE_PROGRAM,
    FILE_FOLDER,
    FILE_SPECIAL
};

struct seen {
    const char *path;
    enum file_type type;
    struct stamp stamp;
    bool settled; /* Old enough that a further edit would get another stamp. */
    bool doubted; /* A tool found the path in another state. */
    bool hashed, link_read;
    struct digest digest; /* Of a file's contents, or of the names in a folder. */
    const char *link;     /* The target, if the path itself is a symbolic link. */
    const char *real;     /* Where a program really lies. */
};

struct device {
    uint64_t number;
    bool keeps_times;
};

struct snapshot {
    struct arena *arena;
    pthread_mutex_t lock;
    struct table paths;
    bool by_contents;      /* No stamp is trusted: nothing counts as settled. */
    atomic_bool has_links; /* Some path has been asked for its target. */
    VEC(struct device) devices;
    /* Optional: remembers the digests of large files from call to call. */
    bool (*remembered)(void *context, const struct seen *file, struct digest *digest);
    void (*remember)(void *context, const struct seen *file, const struct digest *digest);
    void *context;
};

struct seen seen_now(const char *path); /* Follows links, and belongs to no snapshot. */
/* The same, faster. With an empty name it is the state of the descriptor's own file. */
struct seen seen_in(int folder_fd, const char *name, const char *path);
struct seen seen_of(const struct file_status *status);
bool seen_is_file(const struct seen *seen);

struct seen *snapshot_find(struct snapshot *snapshot, const char *path); /* NULL if unseen. */
struct seen *snapshot_see(struct snapshot *snapshot, const char *path);
/* The outermost folder on the way to `path` that is absent, or NULL. Most paths that tools try lie
 * below a few such folders, which can then stand for them. */
struct seen *snapshot_missing_folder(struct snapshot *snapshot, const char *path);
/* Adds a state that the caller has just confirmed, unless the path is already known. */
struct seen *snapshot_adopt(struct snapshot *snapshot, const struct seen *state);
/* False if the file cannot be read, or is no longer the one that was seen. */
MUST_CHECK bool snapshot_digest(struct snapshot *snapshot, struct seen *seen,
                                struct digest *digest);
/* Appends the file's contents. False likewise, and a path that has changed is then doubted. */
MUST_CHECK bool snapshot_read(struct snapshot *snapshot, struct seen *seen, struct buf *out);
const char *snapshot_link(struct snapshot *snapshot, struct seen *seen);
const char *snapshot_real_path(struct snapshot *snapshot, struct seen *seen);
/* Whether a later call in this boot may take an equal stamp for equal contents. */
bool snapshot_stamp_lasts(struct snapshot *snapshot, const struct seen *seen);
/* Notes that a tool found the path in another state. From then on it does not hold. */
void snapshot_doubt(struct snapshot *snapshot, struct seen *seen);
bool snapshot_doubts(struct snapshot *snapshot, const struct seen *seen);
/* Whether the path is still of the same type and, if `contents`, holds the same. */
bool snapshot_holds(struct snapshot *snapshot, const struct seen *seen, bool contents);
/* Paths are seen anew from here on. Earlier states stay valid for those who hold them. */
void snapshot_forget(struct snapshot *snapshot);
void snapshot_release(struct snapshot *snapshot);
