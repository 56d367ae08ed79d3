/* A stamp stands for a file's contents without reading them. This module takes stamps, and says
 * when one may be relied on. */
#pragma once

#include "client/observe/hook/status.h"

#include <stdbool.h>
#include <sys/stat.h>

/* Like fstatat(), and it sets errno as that does. */
bool status_read(int folder_fd, const char *name, int flags, struct file_status *status);
struct file_status status_from_stat(const struct stat *old);

bool stamp_equal(const struct stamp *left, const struct stamp *right);
bool stamp_same_file(const struct stamp *left, const struct stamp *right);
/* Whether any edit after the time `taken` gives another stamp. */
bool stamp_is_settled(const struct stamp *stamp, int64_t taken);
int64_t stamp_settled_before(void); /* A file that last changed before this time is settled. */
/* Whether the file system at `path` is of a kind whose change times no program can choose. */
bool stamp_kernel_keeps_times(const char *path);
