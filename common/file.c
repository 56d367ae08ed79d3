#include "common/file.h"

#include "common/clock.h"
#include "common/path.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_OPEN_DEPTH = 32
};

bool fd_read_all(int fd, struct buf *out, struct error *err)
{
    struct stat status;
    size_t expected = fstat(fd, &status) == 0 && status.st_size > 0 ? (size_t)status.st_size : 1024;
    for (buf_reserve(out, expected + 1);;) {
        char *room = buf_reserve(out, 1);
        ssize_t got = read(fd, room, out->capacity - out->size - 1);
        if (got == 0)
            return true;
        if (got > 0)
            buf_commit(out, (size_t)got);
        else if (errno != EINTR)
            return FAIL_ERRNO(err, "cannot read");
    }
}

bool fd_write_all(int fd, struct bytes data, struct error *err)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t wrote = write(fd, data.data + done, data.size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno == EAGAIN)
            clock_sleep_ms(1); /* An inherited pipe or terminal may be non-blocking. */
        else if (errno != EINTR)
            return FAIL_ERRNO(err, "cannot write");
    }
    return true;
}

bool file_read(const char *path, struct buf *out, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    return fd_read_all(fd, out, err) || FAIL_IN(err, "%s", path);
}

bool file_read_text(const char *path, struct buf *out, struct error *err)
{
    return file_read(path, out, err) &&
           (strlen(buf_text(out)) == out->size ||
            FAIL(err, ERR_INVALID, "%s holds a NUL byte; save it as plain UTF-8 text", path));
}

bool file_write(const char *path, struct bytes data, mode_t mode, struct error *err)
{
    AUTO(atomic_file) file = {0};
    return atomic_file_open(&file, path, mode, err) &&
           (fd_write_all(file.fd, data, err) || FAIL_IN(err, "%s", path)) &&
           atomic_file_commit(&file, err);
}

bool file_write_synced(const char *path, struct bytes data, mode_t mode, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(atomic_file) file = {0};
    return atomic_file_open(&file, path, mode, err) &&
           (fd_write_all(file.fd, data, err) || FAIL_IN(err, "%s", path)) &&
           (fdatasync(file.fd) == 0 || FAIL_ERRNO(err, "cannot sync %s", path)) &&
           atomic_file_commit(&file, err) && dir_sync(path_dir(&arena, path), err);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool file_is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *file_link_target(struct arena *arena, const char *path)
{
    AUTO(buf) target = {0};
    for (size_t room = 256;; room *= 4) {
        ssize_t got = readlink(path, buf_reserve(&target, room), room);
        if (got < 0)
            return NULL;
        if ((size_t)got < room)
            return arena_copy(arena, target.data, (size_t)got);
    }
}

const char *file_real_path(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return real ? arena_strdup(arena, real) : NULL;
}

static char *name_beside(const char *path)
{
    return xprintf("%.*s.cubby-%x-%llx", (int)(path_base(path) - path), path,
                   (unsigned)syscall(SYS_gettid), (unsigned long long)clock_wall_ns());
}

bool atomic_file_open(struct atomic_file *file, const char *path, mode_t mode, struct error *err)
{
    for (;;) {
        AUTO_FREE char *temporary = name_beside(path);
        int fd = open(temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0) {
            *file = (struct atomic_file){fd, xstrdup(path), xstrdup(temporary)};
            return true;
        }
        if (errno != EEXIST)
            return FAIL_ERRNO(err, "cannot create %s", path);
    }
}

bool atomic_file_open_unnamed(struct atomic_file *file, const char *path, mode_t mode,
                              struct error *err)
{
    AUTO_FREE char *dir = xprintf("%.*s.", (int)(path_base(path) - path), path);
    int fd = file_exists("/proc/self/fd") ? open(dir, O_RDWR | O_TMPFILE | O_CLOEXEC, mode) : -1;
    if (fd < 0)
        return atomic_file_open(file, path, mode, err);
    *file = (struct atomic_file){fd, xstrdup(path), NULL};
    return true;
}

static bool give_name(struct atomic_file *file, struct error *err)
{
    if (file->temporary)
        return true;
    AUTO_FREE char *self = xprintf("/proc/self/fd/%d", file->fd);
    file->temporary = name_beside(file->path);
    return linkat(AT_FDCWD, self, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW) == 0 ||
           FAIL_ERRNO(err, "cannot write %s", file->path);
}

bool atomic_file_commit(struct atomic_file *file, struct error *err)
{
    if (!give_name(file, err))
        return false;
    int fd = file->fd;
    file->fd = -1;
    if (close(fd) != 0 || rename(file->temporary, file->path) != 0)
        return FAIL_ERRNO(err, "cannot write %s", file->path);
    free_at(&file->temporary);
    return true;
}

bool atomic_file_commit_lazily(struct atomic_file *file, struct error *err)
{
    if (!give_name(file, err))
        return false;
    /* A second descriptor, because only close() reports some failures to write. */
    int copy = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0 || close(copy) != 0)
        return FAIL_ERRNO(err, "cannot write %s", file->path);
    /* The old file is then under the temporary name, and goes when that is released. */
    if (renameat2(AT_FDCWD, file->temporary, AT_FDCWD, file->path, RENAME_EXCHANGE) != 0)
        return atomic_file_commit(file, err);
    close_at(&file->fd);
    return true;
}

void atomic_file_release(struct atomic_file *file)
{
    if (!file->path)
        return;
    close_at(&file->fd);
    if (file->temporary)
        unlink(file->temporary);
    free_at(&file->temporary);
    free_at(&file->path);
}

bool dir_make(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return true;
    AUTO_FREE char *partial = xstrdup(path);
    for (char *end = partial; *end;) {
        end = strchrnul(end + 1, '/');
        char separator = *end;
        *end = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return FAIL_ERRNO(err, "cannot create the folder %s", partial);
        *end = separator;
    }
    return true;
}

bool dir_sync(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && fsync(fd) == 0) || FAIL_ERRNO(err, "cannot sync %s", path);
}

bool dir_list(struct arena *arena, const char *path, struct strings *names, struct error *err)
{
    DIR *dir = opendir(path);
    if (!dir)
        return FAIL_ERRNO(err, "cannot list %s", path);
    *names = (struct strings){0};
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!text_matches(entry->d_name, LIST(".", "..")))
            strings_push(arena, names, arena_strdup(arena, entry->d_name));
    closedir(dir);
    strings_sort(names);
    return true;
}

struct removal {
    int top_fd;
    unsigned lifted; /* Folders that lay too deep are moved to the top, under these numbers. */
};

static bool remove_at(struct removal *removal, int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    fchmodat(parent, name, 0700, 0);
    if (depth > MAX_OPEN_DEPTH) {
        AUTO_FREE char *number = xprintf("%u", removal->lifted);
        struct stat taken;
        removal->lifted += renameat(parent, name, removal->top_fd, number) == 0 ||
                           fstatat(removal->top_fd, number, &taken, AT_SYMLINK_NOFOLLOW) == 0;
        return false;
    }
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        close_at(&fd);
        return false;
    }
    removal->top_fd = depth ? removal->top_fd : fd;
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!text_matches(entry->d_name, LIST(".", "..")))
            remove_at(removal, fd, entry->d_name, depth + 1);
    closedir(dir);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

bool tree_remove(const char *path)
{
    struct removal removal = {-1, 0};
    for (unsigned before = 0; !remove_at(&removal, AT_FDCWD, path, 0); before = removal.lifted)
        if (removal.lifted == before)
            return false;
    return true;
}

bool file_is_replaceable(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 || S_ISREG(status.st_mode);
}
