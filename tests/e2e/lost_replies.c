/* Preloaded, does each link and rename twice, as NFS does when a reply is lost, and refuses the
 * flags of a rename, as NFS does. It aborts if a file gets a name without a sync before. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static ino_t synced;

static void check_synced(int dir, const char *name)
{
    struct stat status;
    if (fstatat(dir, name, &status, 0) == 0 && S_ISREG(status.st_mode) && status.st_ino != synced)
        abort();
}

int fsync(int fd)
{
    struct stat status;
    synced = fstat(fd, &status) == 0 ? status.st_ino : 0;
    return 0;
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    check_synced(fromfd, from);
    syscall(SYS_linkat, fromfd, from, tofd, to, flags);
    return (int)syscall(SYS_linkat, fromfd, from, tofd, to, flags);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    check_synced(oldfd, old);
    syscall(SYS_renameat2, oldfd, old, newfd, new, 0);
    return (int)syscall(SYS_renameat2, oldfd, old, newfd, new, 0);
}

int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
    errno = EINVAL;
    return flags ? -1 : renameat(oldfd, old, newfd, new);
}
