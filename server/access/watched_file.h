/* A file that is read again whenever it has changed. Its owner locks it. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#include <sys/stat.h>

struct watched_file {
    const char *path;
    struct stat seen;
};

/* Zeroed if the file is absent. Needs no lock. */
struct stat watched_file_status(const struct watched_file *file);
bool watched_file_has_changed(const struct watched_file *file, const struct stat *now);
MUST_CHECK bool watched_file_read(struct watched_file *file, struct buf *text, struct error *err);
