#include "proto/bucket/shared_folder.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/random.h"
#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TEMPORARY_DIR ".tmp"
#define TEMPORARY_PREFIX ".cubby-"

enum {
    ABANDONED_S = 3600,
    STALE_CLAIM_S = 60,
    DIR_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
};

static bool fail(const struct shared_folder *root, const char *verb, const char *path,
                 struct error *err)
{
    int number = errno;
    enum error_code code = number == ENOENT || number == ESTALE                     ? ERR_NOT_FOUND
                           : number == EACCES || number == EPERM || number == EROFS ? ERR_DENIED
                           : number == ENOSPC || number == EDQUOT                   ? ERR_LIMIT
                                                                                    : ERR_IO;
    return FAIL(err, code, "cannot %s %s/%s: %s", verb, root->path, path,
                strerror_r(number, (char[128]){0}, 128));
}

bool shared_folder_open(struct shared_folder *root, const char *path, struct error *err)
{
    *root = (struct shared_folder){.path = path, .fd = open(path, DIR_FLAGS)};
    if (root->fd >= 0 && fstat(root->fd, &root->status) == 0)
        return true;
    return FAIL(err, errno == EACCES ? ERR_DENIED : ERR_UNAVAILABLE,
                "cannot open the folder %s: %s%s", path, strerror_r(errno, (char[128]){0}, 128),
                errno == ENOENT ? "; mount it, or make it" : "");
}

void shared_folder_release(struct shared_folder *root)
{
    if (root->path)
        close_at(&root->fd);
    arena_release(&root->arena);
}

/* Process numbers and clocks repeat among hosts. */
static const char *temporary_name(struct shared_folder *root)
{
    return arena_printf(&root->arena, TEMPORARY_PREFIX "%s", random_hex(&root->arena, 16));
}

/* Some file systems have no owners or modes, so neither step has to succeed. */
static void share(const struct shared_folder *root, int fd, mode_t bits)
{
    (void)!fchown(fd, (uid_t)-1, root->status.st_gid);
    fchmod(fd, root->status.st_mode & bits);
}

/* It gets its name last, so that no other user finds it closed, and no kill leaves it so. */
static bool make_dir(struct shared_folder *root, int parent, const char *name)
{
    const char *temporary = temporary_name(root);
    if (mkdirat(parent, temporary, 0700) != 0 && errno != EEXIST)
        return false;
    AUTO_CLOSE int fd = openat(parent, temporary, DIR_FLAGS | O_NOFOLLOW);
    share(root, fd, S_ISGID | 0777);
    /* NFS knows no flags. Whether another writer came first shows when the folder is opened. */
    if (renameat2(parent, temporary, parent, name, RENAME_NOREPLACE) != 0 && errno != EEXIST)
        renameat(parent, temporary, parent, name);
    unlinkat(parent, temporary, AT_REMOVEDIR);
    return true;
}

static int open_dir(struct shared_folder *root, const char *path, bool makes, struct error *err)
{
    struct strings parts = strings_split(&root->arena, path, '/');
    int fd = fcntl(root->fd, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i < parts.count && fd >= 0; i++) {
        AUTO_CLOSE int parent = fd;
        fd = openat(parent, parts.items[i], DIR_FLAGS | O_NOFOLLOW);
        if (fd < 0 && errno == ENOENT && makes && make_dir(root, parent, parts.items[i]))
            fd = openat(parent, parts.items[i], DIR_FLAGS | O_NOFOLLOW);
    }
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP))
        error_set(err, makes ? ERR_IO : ERR_NOT_FOUND,
                  "a link or a file stands in the way of the folder %s/%s", root->path, path);
    else if (fd < 0)
        fail(root, makes ? "write to" : "open", path, err);
    return fd;
}

int shared_folder_open_dir(struct shared_folder *root, const char *path, struct error *err)
{
    return open_dir(root, path, false, err);
}

/* Opening, unlike stat(), makes NFS ask its server. The first look keeps devices from being opened,
 * and O_NONBLOCK covers a FIFO that comes after it. */
static int open_plain(int dir_fd, const char *name, struct stat *status)
{
    if (fstatat(dir_fd, name, status, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (S_ISREG(status->st_mode)) {
        int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 || (fstat(fd, status) == 0 && S_ISREG(status->st_mode)))
            return fd;
        close(fd);
    }
    errno = ENOENT;
    return -1;
}

int shared_folder_open_file(struct shared_folder *root, const char *path, struct stat *status,
                            struct error *err)
{
    AUTO_CLOSE int dir_fd = open_dir(root, path_dir(&root->arena, path), false, err);
    int fd = dir_fd < 0 ? -1 : open_plain(dir_fd, path_base(path), status);
    if (dir_fd >= 0 && fd < 0)
        fail(root, "read", path, err);
    return fd;
}

bool shared_folder_remove(struct shared_folder *root, const char *path, struct error *err)
{
    struct error why = {0};
    AUTO_CLOSE int dir_fd = open_dir(root, path_dir(&root->arena, path), false, &why);
    if (dir_fd >= 0 && unlinkat(dir_fd, path_base(path), 0) != 0)
        fail(root, "remove", path, &why);
    return !why.code || why.code == ERR_NOT_FOUND || FAIL(err, why.code, "%s", why.message);
}

const char *shared_folder_version(struct arena *arena, const struct stat *status)
{
    return arena_printf(arena, "%jx-%jx-%" PRIx64, (uintmax_t)status->st_ino,
                        (uintmax_t)status->st_size, clock_ns_of(status->st_mtim));
}

bool shared_file_start(struct shared_file *file, struct shared_folder *root, struct error *err)
{
    *file = (struct shared_file){root, temporary_name(root), .fd = -1};
    file->dir_fd = open_dir(root, TEMPORARY_DIR, true, err);
    if (file->dir_fd < 0)
        return false;
    file->fd = openat(file->dir_fd, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 || fstat(file->fd, &file->status) != 0)
        return fail(root, "write to", TEMPORARY_DIR, err);
    share(root, file->fd, 0666); /* Whoever may write the folder may touch the file. */
    return true;
}

/* By the clock of the file server, which has just dated `file`. */
static bool is_older(const struct shared_file *file, int dir_fd, const char *name, time_t seconds)
{
    struct stat status;
    return fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_mtime < file->status.st_mtime - seconds;
}

void shared_file_remove_abandoned(struct shared_file *file)
{
    int fd = openat(file->dir_fd, ".", DIR_FLAGS);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        close_at(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (text_starts(entry->d_name, TEMPORARY_PREFIX) &&
            is_older(file, fd, entry->d_name, ABANDONED_S))
            unlinkat(fd, entry->d_name, 0);
    closedir(dir);
}

/* If NFS loses the reply to a link or a rename, it sends the request again, which then fails. So
 * after a failure, what counts is which file has the name. Keeps errno. */
static bool has_name(const struct shared_file *file, int dir_fd, const char *name)
{
    int number = errno;
    struct stat status;
    bool same = fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                status.st_ino == file->status.st_ino;
    errno = number;
    return same;
}

static bool link_to(const struct shared_file *file, int dir_fd, const char *name)
{
    return linkat(file->dir_fd, file->name, dir_fd, name, 0) == 0 || has_name(file, dir_fd, name);
}

static bool rename_to(const struct shared_file *file, int dir_fd, const char *path,
                      struct error *err)
{
    return renameat(file->dir_fd, file->name, dir_fd, path_base(path)) == 0 ||
           has_name(file, dir_fd, path_base(path)) || fail(file->root, "write", path, err);
}

/* Where there are no hard links, as on some SMB shares, a look comes before the rename. That path
 * also replaces a link or a FIFO that has taken the name. */
static bool commit_if_absent(const struct shared_file *file, int dir_fd, const char *path,
                             struct error *err)
{
    if (link_to(file, dir_fd, path_base(path)))
        return true;
    bool taken = errno == EEXIST;
    struct stat status;
    if (fstatat(dir_fd, path_base(path), &status, AT_SYMLINK_NOFOLLOW) == 0
            ? S_ISREG(status.st_mode)
            : taken)
        return FAIL(err, ERR_CONFLICT, "%s/%s exists", file->root->path, path);
    return rename_to(file, dir_fd, path, err);
}

/* Only the writer that has linked its file to .NAME.next compares and replaces. Any other has a
 * conflict at once, and a claim that a killed writer has left lapses. */
static bool commit_if_version(const struct shared_file *file, int dir_fd, const char *path,
                              const char *version, struct error *err)
{
    struct arena *arena = &file->root->arena;
    const char *claim = arena_printf(arena, ".%s.next", path_base(path));
    if (is_older(file, dir_fd, claim, STALE_CLAIM_S))
        unlinkat(dir_fd, claim, 0);
    if (!link_to(file, dir_fd, claim) && errno == EEXIST)
        return FAIL(err, ERR_CONFLICT, "%s/%s is being replaced", file->root->path, path);
    struct stat status;
    AUTO_CLOSE int old_fd = open_plain(dir_fd, path_base(path), &status);
    bool same = old_fd >= 0 && text_equal(version, shared_folder_version(arena, &status));
    close_at(&old_fd); /* NFS would keep an open file under another name. */
    bool replaced = same ? rename_to(file, dir_fd, path, err)
                         : FAIL(err, ERR_CONFLICT, "%s/%s has changed", file->root->path, path);
    unlinkat(dir_fd, claim, 0);
    return replaced;
}

bool shared_file_commit(struct shared_file *file, const char *path, bool if_absent,
                        const char *if_version, struct error *err)
{
    struct shared_folder *root = file->root;
    if (fsync(file->fd) != 0)
        return fail(root, "write", path, err);
    close_at(&file->fd);
    AUTO_CLOSE int dir_fd = open_dir(root, path_dir(&root->arena, path), true, err);
    if (dir_fd < 0)
        return false;
    if (if_absent)
        return commit_if_absent(file, dir_fd, path, err);
    if (!if_version)
        return rename_to(file, dir_fd, path, err);
    /* A crash may lose a new name, which is a miss, but must not bring back what was replaced. */
    return commit_if_version(file, dir_fd, path, if_version, err) &&
           (fsync(dir_fd) == 0 || errno == EINVAL || fail(root, "sync", path, err));
}

void shared_file_release(struct shared_file *file)
{
    if (!file->root)
        return;
    close_at(&file->fd);
    if (file->dir_fd >= 0)
        unlinkat(file->dir_fd, file->name, 0);
    close_at(&file->dir_fd);
}
