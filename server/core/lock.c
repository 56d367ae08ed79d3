#include "server/core/lock.h"

#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

bool lock_open(const char *dir, int *fd, struct error *err)
{
    if (!dir_make(dir, 0700, err))
        return false;
    *fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd >= 0 || FAIL_ERRNO(err, "cannot open the folder %s", dir);
}

bool lock_try(const char *dir, int fd, struct error *err)
{
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    return errno == EWOULDBLOCK ? FAIL(err, ERR_UNAVAILABLE, "another cubbyd is using %s", dir)
                                : FAIL_ERRNO(err, "cannot lock %s", dir);
}
