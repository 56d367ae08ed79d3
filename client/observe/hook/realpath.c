/* Preloaded into gcc's preprocessor; see client/observe/links.h. It is linked against nothing, so
 * that it loads with any glibc. */
#undef _FORTIFY_SOURCE /* That would define realpath() here too. */
#include "report.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

char *__realpath_chk(const char *name, char *resolved, size_t size);

static void report(const char *path, const char *real)
{
    syscall(SYS_faccessat, (long)HOOK_FD, path, (long)F_OK, 0L, real);
}

char *realpath(const char *name, char *resolved)
{
    /* Not at loading: only a call shows that the program resolves its paths through here. */
    static bool greeted;
    if (!greeted)
        report(NULL, NULL);
    greeted = true;

    /* Most of the paths that gcc tries are absent, and one call can tell. */
    char byte = 0;
    if (readlink(name, &byte, 1) < 0 && errno == ENOENT)
        return NULL;
    char *real = canonicalize_file_name(name);
    if (real && strcmp(name, real) != 0)
        report(name, real);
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
