/* Copying a store that is in use. Each part is copied after those that it must account for: the
 * index, its blobs, the ledger that says who wrote them, and the evidence that its reports name. */
#include "storage/maintain/maintain.h"

#include "common/path.h"
#include "storage/store/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

struct backup {
    const char *from, *to;
    const struct maintain_callbacks *callbacks;
    struct maintain_counts *counts;
};

/* A file that has gone meanwhile is left out. Only one that never changes may be linked. */
static bool copy_file(const struct backup *backup, const char *name, bool may_link,
                      struct error *err)
{
    AUTO_FREE char *from = xprintf("%s/%s", backup->from, name);
    AUTO_FREE char *to = xprintf("%s/%s", backup->to, name);
    AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) != 0)
        return errno == ENOENT || FAIL_ERRNO(err, "cannot open %s", from);
    backup->counts->bytes += (uint64_t)status.st_size;
    if (may_link && link(from, to) == 0)
        return true;
    AUTO_CLOSE int copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return FAIL_ERRNO(err, "cannot create %s", to);
    if (ioctl(copy, FICLONE, source) == 0)
        return true;
    for (off_t done = 0; done < status.st_size;) {
        ssize_t sent = sendfile(copy, source, &done, (size_t)(status.st_size - done));
        if (sent == 0)
            break;
        if (sent < 0 && errno != EINTR)
            return FAIL_ERRNO(err, "cannot copy to %s", to);
    }
    return true;
}

static bool copy_folder(const struct backup *backup, const char *folder, const char *task,
                        bool may_link, uint64_t *count, struct error *err)
{
    AUTO(arena) arena = {0};
    struct strings names;
    const char *from = path_join(&arena, backup->from, folder);
    if (!file_exists(from))
        return true;
    if (!dir_list(&arena, from, &names, err) ||
        !dir_make(path_join(&arena, backup->to, folder), 0700, err))
        return false;
    EACH (name, &names) {
        if (task)
            backup->callbacks->progress(backup->callbacks->context, task,
                                        (uint64_t)(name - names.items), names.count);
        if (**name == '.')
            continue;
        if (!copy_file(backup, path_join(&arena, folder, *name), may_link, err))
            return false;
        ++*count;
    }
    return true;
}

static bool copy_index(const struct backup *backup, struct error *err)
{
    AUTO(arena) arena = {0};
    const char *from = path_join(&arena, backup->from, "index");
    const char *to = path_join(&arena, backup->to, "index");
    backup->callbacks->progress(backup->callbacks->context, "index", 0, 1);
    /* With the mark, the copy takes in the blobs that are newer than its index. */
    return file_write(path_join(&arena, backup->to, OPEN_MARK), bytes_of(""), 0600, err) &&
           (!file_exists(from) || (database_copy(from, to, err) &&
                                   (database_inspect(to, &INDEX_SCHEMA, NULL, NULL, err) ||
                                    FAIL_IN(err, "%s is damaged", from))));
}

/* The head goes first, or it would name a decision that the copies lack. The index is derived. */
static bool copy_ledger(const struct backup *backup, struct error *err)
{
    AUTO(arena) arena = {0};
    uint64_t segments = 0;
    return !file_exists(path_join(&arena, backup->from, "ledger")) ||
           (dir_make(path_join(&arena, backup->to, "ledger"), 0700, err) &&
            copy_folder(backup, "ledger/history", "ledger", false, &segments, err) &&
            copy_file(backup, "ledger/head", false, err) &&
            copy_file(backup, "ledger/decisions", false, err) &&
            copy_file(backup, "ledger/decisions.copy", false, err));
}

bool backup_store(const char *dir, const char *to, const struct maintain_callbacks *callbacks,
                  struct maintain_counts *counts, struct error *err)
{
    struct backup backup = {dir, to, callbacks, counts};
    if (!dir_make(to, 0700, err) || !copy_index(&backup, err))
        return false;
    for (unsigned folder = 0; folder < BLOB_FOLDERS; folder++) {
        AUTO_FREE char *name = xprintf("blobs/%02x", folder);
        callbacks->progress(callbacks->context, "blobs", folder, BLOB_FOLDERS);
        if (!copy_folder(&backup, name, NULL, true, &counts->blobs, err))
            return false;
    }
    return copy_ledger(&backup, err) &&
           copy_folder(&backup, "evidence", "evidence", false, &counts->evidence, err);
}
