#include "server/access/watched_file.h"

#include "common/clock.h"
#include "common/file.h"

struct stat watched_file_status(const struct watched_file *file)
{
    struct stat status;
    return stat(file->path, &status) == 0 ? status : (struct stat){0};
}

bool watched_file_has_changed(const struct watched_file *file, const struct stat *now)
{
    return now->st_ino != file->seen.st_ino || now->st_size != file->seen.st_size ||
           clock_ns_of(now->st_ctim) != clock_ns_of(file->seen.st_ctim);
}

bool watched_file_read(struct watched_file *file, struct buf *text, struct error *err)
{
    file->seen = watched_file_status(file);
    return file_read_text(file->path, text, err);
}
