/* What statx() says of a file, and the stamp that is made from it. The hook and the observer share
 * this. The layout is spelled out because older C libraries lack it, or lack its mount field. */
#pragma once

#include <stdint.h>

enum {
    STATUS_BASIC = 0x3c3, /* Type, mode, both times, inode and size. */
    STATUS_BORN = 0x800,
    STATUS_MOUNT = 0x4000, /* STATX_MNT_ID_UNIQUE, since Linux 6.8. */
};

struct status_time {
    int64_t seconds;
    uint32_t nanoseconds, unused;
};

struct file_status {
    uint32_t mask, unused_1[6];
    uint16_t mode, unused_2;
    uint64_t inode, size, unused_3[2];
    struct status_time accessed, born, changed, modified;
    uint32_t unused_4[2], device_major, device_minor;
    uint64_t mount, unused_5[13];
};

_Static_assert(sizeof(struct file_status) == 256, "the kernel's struct statx");

/* Changes whenever the contents do, even if the modification time is put back. Two images can agree
 * in everything but `mount`, which the kernel never gives out twice in one boot. It is 0 where the
 * kernel has no such number. */
struct stamp {
    uint64_t inode, size;
    int64_t modified, changed;
    uint64_t device, mount;
};

static inline int64_t status_ns(struct status_time time)
{
    /* Unsigned, so that a file dated beyond the year 2262 wraps instead of overflowing. */
    return (int64_t)((uint64_t)time.seconds * 1000000000 + time.nanoseconds);
}

static inline struct stamp stamp_of(const struct file_status *status)
{
    return (struct stamp){status->inode,
                          status->size,
                          status_ns(status->modified),
                          status_ns(status->changed),
                          (uint64_t)status->device_major << 32 | status->device_minor,
                          status->mask & STATUS_MOUNT ? status->mount : 0};
}
