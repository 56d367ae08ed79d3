/* Preloaded into a compiler; see client/observe/hooked.h. It is linked against nothing, so
 * that it loads with any glibc. */
#undef _FORTIFY_SOURCE /* These would define or rename the same functions. */
#undef _FILE_OFFSET_BITS
#include "protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FOLDER_SLOTS = 8191
};

char *__realpath_chk(const char *name, char *resolved, size_t size);

static const long UNSEEN_CWD = (long)((uint64_t)HOOK_MARK << 32 | (uint32_t)AT_FDCWD);

static int open_from(long dir, const char *path, int flags, mode_t mode)
{
    return (int)syscall(SYS_openat, dir, path, (long)flags, (long)mode);
}

static struct hook_log *map_log(void)
{
    static struct hook_log *log; /* A library has no other place for its state. */
    const char *name = log ? NULL : getenv(HOOK_LOG_VARIABLE);
    int fd = name ? open_from(UNSEEN_CWD, name, O_RDWR | O_CLOEXEC, 0) : -1;
    if (fd < 0)
        return log;
    void *memory = mmap(NULL, sizeof *log, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return log = memory == MAP_FAILED ? NULL : memory;
}

/* False if the log is full. */
static bool report(struct hook_log *log, enum hook_report kind, const char *path, const void *more,
                   size_t more_size)
{
    size_t first = strlen(path) + 1;
    size_t size = (sizeof(struct hook_record) + first + more_size + 7) / 8 * 8;
    uint64_t at = atomic_fetch_add(&log->used, size);
    if (at + size > HOOK_LOG_ROOM)
        return false;
    struct hook_record *record = (struct hook_record *)(log->records + at);
    record->kind = kind;
    memcpy(mempcpy(record->data, path, first), more, more_size);
    record->size = (uint32_t)size;
    return true;
}

/* Without the log there is no greeting, and the observer knows. */
static struct hook_log *greet(enum hook_report kind)
{
    static bool greeted[HOOK_RESOLVED];
    struct hook_log *log = map_log();
    if (log && !greeted[kind])
        report(log, kind, "", "", 0);
    greeted[kind] |= log != NULL;
    return log;
}

__attribute__((constructor)) static void start(void)
{
    greet(HOOK_LOADED);
}

static bool look(long dir, const char *path, long flags, struct file_status *status)
{
    return syscall(SYS_statx, dir, path, flags, (long)(STATUS_BASIC | STATUS_MOUNT), status) == 0;
}

static bool is_settled_file(const struct hook_log *log, const struct file_status *status)
{
    return (status->mask & STATUS_BASIC) == STATUS_BASIC && S_ISREG(status->mode) &&
           status_ns(status->changed) < log->settled_before;
}

/* The observer must be there before a stream is opened, or a file whose stamp proves nothing. The
 * stamp in the log is the descriptor's, since the path may lead elsewhere from call to call. */
static int open_to_read(struct hook_log *log, const char *path, int flags)
{
    struct file_status status;
    if (strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0)
        return open_from(AT_FDCWD, path, flags, 0);
    if (!look(UNSEEN_CWD, path, 0, &status))
        return errno == ENOENT && report(log, HOOK_ABSENT, path, "", 0)
                   ? -1
                   : open_from(AT_FDCWD, path, flags, 0);
    int fd = is_settled_file(log, &status) ? open_from(UNSEEN_CWD, path, flags, 0) : -1;
    if (fd >= 0 && look(fd, "", AT_EMPTY_PATH, &status) && is_settled_file(log, &status)) {
        struct stamp stamp = stamp_of(&status);
        if (report(log, HOOK_READ, path, &stamp, sizeof stamp))
            return fd;
    }
    if (fd >= 0)
        close(fd);
    return open_from(AT_FDCWD, path, flags, 0);
}

int open(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    bool creates = (oflag & O_CREAT) || (oflag & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    struct hook_log *log = greet(HOOK_OPENS);
    return log && *file && (oflag & ~(O_NOCTTY | O_CLOEXEC)) == O_RDONLY
               ? open_to_read(log, file, oflag)
               : open_from(AT_FDCWD, file, oflag, mode);
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));

/* Reports a walk to nowhere too: the links on its way are inputs. */
static char *resolved_as(struct hook_log *log, const char *name, char *real)
{
    if (log)
        report(log, HOOK_RESOLVED, name, real ? real : "", real ? strlen(real) + 1 : 1);
    return real;
}

struct folder {
    const char *real; /* NULL if it was absent. */
    char name[];
};

/* The observer follows the links once more, so an answer that has gone stale is noticed. Entries
 * are never freed, which makes them safe among threads. */
static const char *real_folder(struct hook_log *log, const char *name, size_t length)
{
    static struct folder *_Atomic known[FOLDER_SLOTS];
    size_t slot = 0;
    for (size_t i = 0; i < length; i++)
        slot = slot * 31 + (unsigned char)name[i];
    struct folder *folder = known[slot %= FOLDER_SLOTS];
    if (folder && strncmp(folder->name, name, length) == 0 && !folder->name[length])
        return folder->real;
    if (!(folder = calloc(1, sizeof *folder + length + 1)))
        return NULL;
    memcpy(folder->name, name, length);
    folder->real = resolved_as(log, folder->name, canonicalize_file_name(folder->name));
    known[slot] = folder;
    return folder->real;
}

/* Most names are absent, or are no link and lie in a known folder. One call shows either. */
static char *resolve(struct hook_log *log, const char *name)
{
    char byte = 0;
    int failure = readlink(name, &byte, 1) < 0 ? errno : 0;
    const char *last = strrchr(name, '/');
    bool usual = (failure == ENOENT || failure == EINVAL) && last && last > name && last[1] &&
                 last[1] != '.';
    const char *folder = usual ? real_folder(log, name, (size_t)(last - name)) : NULL;
    if (usual && failure == ENOENT) {
        if (log)
            report(log, HOOK_UNRESOLVED, name, "", 0);
        errno = ENOENT;
        return NULL;
    }
    if (!folder || !folder[1] || name[0] != '/')
        return resolved_as(log, name, canonicalize_file_name(name));
    size_t length = strlen(folder), rest = strlen(last) + 1;
    char *real = malloc(length + rest);
    if (real)
        memcpy(mempcpy(real, folder, length), last, rest);
    return resolved_as(log, name, real);
}

char *realpath(const char *name, char *resolved)
{
    char *real = resolve(greet(HOOK_RESOLVES), name);
    if (!real || !resolved)
        return real;
    size_t size = strlen(real) + 1;
    char *result = size <= PATH_MAX ? memcpy(resolved, real, size) : NULL;
    free(real);
    if (!result)
        errno = ENAMETOOLONG;
    return result;
}

char *__realpath_chk(const char *name, char *resolved, size_t size)
{
    if (size < PATH_MAX)
        abort();
    return realpath(name, resolved);
}
