#include "client/observe/stamp.h"

#include "common/clock.h"
#include "common/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* File times advance in ticks: up to 10 ms on most file systems, and 2 s on those that keep whole
 * seconds. */
#define FINE_TICK_NS (25 * NS_PER_MS)
#define COARSE_TICK_NS (2100 * NS_PER_MS)

static struct status_time time_of(struct timespec time)
{
    return (struct status_time){.seconds = time.tv_sec, .nanoseconds = (uint32_t)time.tv_nsec};
}

struct file_status status_from_stat(const struct stat *old)
{
    return (struct file_status){.mask = STATUS_BASIC,
                                .mode = (uint16_t)old->st_mode,
                                .inode = old->st_ino,
                                .size = (uint64_t)old->st_size,
                                .changed = time_of(old->st_ctim),
                                .modified = time_of(old->st_mtim),
                                .device_major = major(old->st_dev),
                                .device_minor = minor(old->st_dev)};
}

bool status_read(int folder_fd, const char *name, int flags, struct file_status *status)
{
    if (syscall(SYS_statx, folder_fd, name, flags | AT_NO_AUTOMOUNT,
                STATUS_BASIC | STATUS_BORN | STATUS_MOUNT, status) == 0)
        return true;
    /* Older containers refuse the call, and an older gVisor the flag. */
    struct stat old;
    if ((errno != ENOSYS && errno != EPERM && errno != EINVAL) ||
        fstatat(folder_fd, name, &old, flags) != 0)
        return false;
    *status = status_from_stat(&old);
    return true;
}

bool stamp_equal(const struct stamp *left, const struct stamp *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

bool stamp_same_file(const struct stamp *left, const struct stamp *right)
{
    return left->inode == right->inode && left->device == right->device;
}

bool stamp_is_settled(const struct stamp *stamp, int64_t taken)
{
    return stamp->changed < taken - (stamp->changed % NS_PER_S ? FINE_TICK_NS : COARSE_TICK_NS);
}

int64_t stamp_settled_before(void)
{
    return clock_wall_ns() - COARSE_TICK_NS;
}

bool stamp_kernel_keeps_times(const char *path)
{
    static const uint32_t kinds[] = {
        0x0000ef53, /* ext4 */
        0x58465342, /* XFS */
        0x9123683e, /* Btrfs */
        0xf2f52010, /* F2FS */
        0x2fc12fc1, /* ZFS */
        0x01021994, /* tmpfs */
        0x794c7630, /* overlayfs */
        0x00006969, /* NFS */
        0x00c36400, /* CephFS */
        0x47504653, /* GPFS */
    };
    struct statfs system;
    if (statfs(path, &system) != 0)
        return false;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}
