/* Preloaded into a preprocessor; see client/observe/hooked.h. It is linked against nothing, so
 * that it loads with any glibc. Its programs look for files on one thread at a time. */
#undef _FORTIFY_SOURCE /* These would define or rename the same functions. */
#undef _FILE_OFFSET_BITS
#include "protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

char *__realpath_chk(const char *name, char *resolved, size_t size);

static void report(enum hook_report kind, const char *path, const char *real)
{
    syscall(SYS_faccessat, (long)HOOK_FD, path, (long)F_OK, (long)kind, real);
}

/* Not at loading: only a call shows that the program comes through here. */
static void greet(enum hook_report kind)
{
    static bool greeted[HOOK_RESOLVED];
    if (!greeted[kind])
        report(kind, NULL, NULL);
    greeted[kind] = true;
}

/* The observer does not hold readlink(). */
static bool is_absent(const char *path)
{
    char byte = 0;
    return readlink(path, &byte, 1) < 0 && errno == ENOENT;
}

static int open_observed(const char *path, int flags, mode_t mode)
{
    return (int)syscall(SYS_openat, (long)AT_FDCWD, path, (long)flags, (long)mode);
}

static bool log_absent(const char *path)
{
    static int log = -1; /* A library has no other place for its state. */
    const char *name = log < 0 ? getenv(HOOK_LOG_VARIABLE) : NULL;
    if (name)
        log = open_observed(name, O_WRONLY | O_APPEND | O_CLOEXEC, 0);
    size_t size = strlen(path) + 1;
    return write(log, path, size) == (ssize_t)size;
}

int open(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    bool creates = (oflag & O_CREAT) || (oflag & O_TMPFILE) == O_TMPFILE;
    mode_t mode = creates ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    greet(HOOK_OPENS);
    if ((oflag & ~(O_NOCTTY | O_CLOEXEC)) != O_RDONLY || !*file || !is_absent(file) ||
        !log_absent(file))
        return open_observed(file, oflag, mode);
    errno = ENOENT;
    return -1;
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));

char *realpath(const char *name, char *resolved)
{
    greet(HOOK_RESOLVES);
    char *real = is_absent(name) ? NULL : canonicalize_file_name(name);
    if (real && strcmp(name, real) != 0)
        report(HOOK_RESOLVED, name, real);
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
