/* Files in a folder that several users and hosts write at once, as over NFS.
 *
 * Paths are relative to the root, which must exist, and no link below it is followed. What is made
 * gets the root's group and permissions, whatever the umask. A file appears whole, and only once it
 * is on the disk. Nothing waits for another writer. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <sys/stat.h>

struct shared_folder {
    struct arena arena;
    const char *path;
    int fd;
    struct stat status;
};

/* Fails with ERR_UNAVAILABLE if it is not there. */
MUST_CHECK bool shared_folder_open(struct shared_folder *root, const char *path, struct error *err);
void shared_folder_release(struct shared_folder *root); /* Safe on a zeroed one. */

/* These return a descriptor, or -1. Anything but a plain file is ERR_NOT_FOUND. */
int shared_folder_open_dir(struct shared_folder *root, const char *path, struct error *err);
int shared_folder_open_file(struct shared_folder *root, const char *path, struct stat *status,
                            struct error *err);
MUST_CHECK bool shared_folder_remove(struct shared_folder *root, const char *path,
                                     struct error *err);
/* Changes when the file is replaced or touched. */
const char *shared_folder_version(struct arena *arena, const struct stat *status);

/* A file that is being written to `fd`, under a temporary name. */
struct shared_file {
    struct shared_folder *root;
    const char *name;
    int dir_fd, fd;
    struct stat status;
};

MUST_CHECK bool shared_file_start(struct shared_file *file, struct shared_folder *root,
                                  struct error *err);
/* Fails with ERR_CONFLICT if a condition does not hold. */
MUST_CHECK bool shared_file_commit(struct shared_file *file, const char *path, bool if_absent,
                                   const char *if_version, struct error *err);
/* Removes the temporary files that nobody has written to for an hour. */
void shared_file_remove_abandoned(struct shared_file *file);
void shared_file_release(struct shared_file *file); /* Safe on a zeroed one. */
