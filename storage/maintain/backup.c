/* Copying a store that is in use. Each part is copied after those that it must account for: the
 * index, its blobs, the ledger that says who wrote them, and the evidence that its reports name. */
#include "storage/maintain/maintain.h"

#include "common/path.h"
#include "common/text.h"
#include "storage/ledger/fetches.h"
#include "storage/store/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define FETCHES "ledger/fetches"

enum {
    MAX_ATTEMPTS = 100
};

struct backup {
    const char *from, *to;
    const struct maintain_callbacks *callbacks;
    struct maintain_counts *counts;
};

/* Only a file that never changes may be linked. */
static bool copy_open_file(const struct backup *backup, const char *name, int source, bool may_link,
                           struct error *err)
{
    AUTO_FREE char *from = xprintf("%s/%s", backup->from, name);
    AUTO_FREE char *to = xprintf("%s/%s", backup->to, name);
    struct stat status;
    if (fstat(source, &status) != 0)
        return FAIL_ERRNO(err, "cannot read %s", from);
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

/* A file that has gone meanwhile is left out. */
static bool copy_file(const struct backup *backup, const char *name, bool may_link,
                      struct error *err)
{
    AUTO_FREE char *from = xprintf("%s/%s", backup->from, name);
    AUTO_CLOSE int source = open(from, O_RDONLY | O_CLOEXEC);
    return source >= 0 ? copy_open_file(backup, name, source, may_link, err)
                       : errno == ENOENT || FAIL_ERRNO(err, "cannot open %s", from);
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

/* The files of fetches at one moment. The server replaces several by one at any time. */
struct open_runs {
    struct arena arena;
    struct fetch_files files;
    VEC(int) descriptors;
};

static void open_runs_release(struct open_runs *runs)
{
    EACH (fd, &runs->descriptors)
        close_at(fd);
    arena_release(&runs->arena);
}

/* Fails with ERR_NOT_FOUND if the folder has changed meanwhile. */
static bool open_runs(struct open_runs *runs, const char *dir, struct error *err)
{
    struct fetch_files again = {0};
    if (!fetch_files_list(&runs->arena, dir, &runs->files, err))
        return false;
    EACH (file, &runs->files) {
        const char *path = path_join(&runs->arena, dir, file->name);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return FAIL_ERRNO(err, "cannot open %s", path);
        PUSH(&runs->arena, &runs->descriptors, fd);
    }
    if (!fetch_files_list(&runs->arena, dir, &again, err))
        return false;
    bool same = again.count == runs->files.count;
    for (size_t i = 0; same && i < again.count; i++)
        same = text_equal(again.items[i].name, runs->files.items[i].name);
    return same || FAIL(err, ERR_NOT_FOUND, "%s keeps changing", dir);
}

static bool copy_runs(const struct backup *backup, struct open_runs *runs, struct error *err)
{
    if (!dir_make(path_join(&runs->arena, backup->to, FETCHES), 0700, err))
        return false;
    for (size_t i = 0; i < runs->descriptors.count; i++) {
        const struct fetch_file *file = &runs->files.items[i];
        backup->callbacks->progress(backup->callbacks->context, "fetches", i, runs->files.count);
        if (!file->superseded &&
            !copy_open_file(backup, path_join(&runs->arena, FETCHES, file->name),
                            runs->descriptors.items[i], false, err))
            return false;
    }
    return true;
}

static bool copy_fetches(const struct backup *backup, struct error *err)
{
    AUTO_FREE char *dir = xprintf("%s/" FETCHES, backup->from);
    for (int attempts = 1;; attempts++) {
        AUTO(open_runs) runs = {0};
        struct error cause = {0};
        if (open_runs(&runs, dir, &cause))
            return copy_runs(backup, &runs, err);
        if (cause.code != ERR_NOT_FOUND || attempts == MAX_ATTEMPTS)
            return FAIL(err, cause.code, "%s", cause.message);
    }
}

/* The head goes first, or it would name a decision that the copies lack. The index is derived. */
static bool copy_ledger(const struct backup *backup, struct error *err)
{
    AUTO(arena) arena = {0};
    uint64_t segments = 0;
    return !file_exists(path_join(&arena, backup->from, "ledger")) ||
           (dir_make(path_join(&arena, backup->to, "ledger"), 0700, err) &&
            copy_folder(backup, "ledger/history", "ledger", false, &segments, err) &&
            copy_fetches(backup, err) && copy_file(backup, "ledger/clock", false, err) &&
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
           copy_folder(&backup, "builds", NULL, false, &(uint64_t){0}, err) &&
           copy_folder(&backup, "evidence", "evidence", false, &counts->evidence, err);
}
