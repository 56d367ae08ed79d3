/* Preloaded, does each link and rename twice, as NFS does when a reply is lost, and refuses the
 * flags of a rename, as NFS does. It aborts if a file gets a name without a sync before. */
#define _GNU_SOURCE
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

int linkat(int from_dir, const char *from, int to_dir, const char *to, int flags)
{
    check_synced(from_dir, from);
    syscall(SYS_linkat, from_dir, from, to_dir, to, flags);
    return (int)syscall(SYS_linkat, from_dir, from, to_dir, to, flags);
}

int renameat(int from_dir, const char *from, int to_dir, const char *to)
{
    check_synced(from_dir, from);
    syscall(SYS_renameat2, from_dir, from, to_dir, to, 0);
    return (int)syscall(SYS_renameat2, from_dir, from, to_dir, to, 0);
}

int renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned flags)
{
    errno = EINVAL;
    return flags ? -1 : renameat(from_dir, from, to_dir, to);
}
