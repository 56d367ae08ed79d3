/* There are two ways in, and neither is open everywhere. Older containers refuse process_vm_readv()
 * and process_vm_writev(). /proc/PID/mem is another process's where /proc is of another PID
 * namespace. */
#include "client/observe/memory.h"

#include "client/observe/method.h"
#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

static ssize_t copy_through_proc(pid_t pid, uint64_t address, struct iovec here, bool writes)
{
    AUTO_FREE char *path = xprintf("/proc/%d/mem", pid);
    int fd = method_has_own_proc() ? open(path, (writes ? O_WRONLY : O_RDONLY) | O_CLOEXEC) : -1;
    if (fd < 0)
        return -EPERM;
    ssize_t copied = writes ? pwrite(fd, here.iov_base, here.iov_len, (off_t)address)
                            : pread(fd, here.iov_base, here.iov_len, (off_t)address);
    if (copied <= 0)
        copied = copied == 0 ? -ESRCH : errno == EIO ? -EFAULT : -errno;
    close(fd);
    return copied;
}

static bool copy(pid_t pid, uint64_t address, struct iovec here, bool writes)
{
    struct iovec there = {(void *)(uintptr_t)address, here.iov_len};
    ssize_t copied = writes ? process_vm_writev(pid, &here, 1, &there, 1, 0)
                            : process_vm_readv(pid, &here, 1, &there, 1, 0);
    if (copied < 0)
        copied = errno == EPERM || errno == ENOSYS ? copy_through_proc(pid, address, here, writes)
                                                   : -errno;
    errno = copied < 0 ? (int)-copied : EFAULT;
    return copied == (ssize_t)here.iov_len;
}

bool memory_read(pid_t pid, uint64_t address, void *data, size_t size)
{
    return !size || copy(pid, address, (struct iovec){data, size}, false);
}

bool memory_write(pid_t pid, uint64_t address, const void *data, size_t size)
{
    return !size || copy(pid, address, (struct iovec){(void *)data, size}, true);
}
