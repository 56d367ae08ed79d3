/* Whole-file reads and writes. Every descriptor opened here is close-on-exec. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"

#include <sys/types.h>

MUST_CHECK bool fd_read_all(int fd, struct buf *out,
                            struct error *err); /* Appends, up to the end. */
MUST_CHECK bool fd_write_all(int fd, struct bytes data, struct error *err);
MUST_CHECK bool file_read(const char *path, struct buf *out, struct error *err); /* Appends. */
/* The same, but fails with ERR_INVALID on a NUL byte, behind which the text would seem to end. */
MUST_CHECK bool file_read_text(const char *path, struct buf *out, struct error *err);
/* Replaces the file atomically. The umask applies to `mode`. */
MUST_CHECK bool file_write(const char *path, struct bytes data, mode_t mode, struct error *err);
/* The same, and returns once the file and its name are on the disk. */
MUST_CHECK bool file_write_synced(const char *path, struct bytes data, mode_t mode,
                                  struct error *err);
bool file_exists(const char *path);         /* Follows links. */
bool file_is_replaceable(const char *path); /* By a rename: it is absent or a plain file. */
bool file_is_program(const char *path);
const char *file_link_target(struct arena *arena, const char *path); /* NULL if it is no link. */
const char *file_real_path(struct arena *arena, const char *path);   /* NULL if it is absent. */

/* An atomic file is written beside its final path, and appears there whole or not at all. */
struct atomic_file {
    int fd;
    char *path, *temporary;
};

MUST_CHECK bool atomic_file_open(struct atomic_file *file, const char *path, mode_t mode,
                                 struct error *err);
/* The same for a file that takes long to write. Where the file system allows, it has no `temporary`
 * name until it is committed, so that a kill leaves nothing. */
MUST_CHECK bool atomic_file_open_unnamed(struct atomic_file *file, const char *path, mode_t mode,
                                         struct error *err);
MUST_CHECK bool atomic_file_commit(struct atomic_file *file, struct error *err);
/* The same for a file that can be made again. Renaming over another file makes ext4 and btrfs start
 * writing it to the disk, which this avoids. */
MUST_CHECK bool atomic_file_commit_lazily(struct atomic_file *file, struct error *err);
void atomic_file_release(
    struct atomic_file *file); /* Removes an uncommitted file. Safe on a zeroed one. */

MUST_CHECK bool dir_make(const char *path, mode_t mode, struct error *err); /* With its parents. */
MUST_CHECK bool dir_sync(const char *path, struct error *err);
/* The names in a folder, sorted, without "." and "..". */
MUST_CHECK bool dir_list(struct arena *arena, const char *path, struct strings *names,
                         struct error *err);
/* Removes a file, or a tree of any depth and any modes, without following links. */
bool tree_remove(const char *path);
