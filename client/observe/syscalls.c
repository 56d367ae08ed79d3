/* The system calls that reach a file by name. */
#include "client/observe/watch.h"

#include "common/linux.h"

#include <linux/audit.h>

static const struct syscall_rule rules[] = {
    {SYS_openat, SYSCALL_OPEN, 0, 1, 2, 0},
    {SYS_newfstatat, SYSCALL_STAT_AT, 0, 1, 3, 0},
    {SYS_statx, SYSCALL_STAT_AT, 0, 1, 2, 0},
    {SYS_openat2, SYSCALL_OPEN_HOW, 0, 1, 2, 0},
    {SYS_faccessat, SYSCALL_PATH, 0, 1, -1, ACCESS_LOOK},
    {SYS_faccessat2, SYSCALL_PATH, 0, 1, -1, ACCESS_LOOK},
    {SYS_readlinkat, SYSCALL_READLINK, 0, 1, -1, ACCESS_LINK},
    {SYS_execve, SYSCALL_EXECUTE, -1, 0, 1, 0},
    {SYS_execveat, SYSCALL_EXECUTE, 0, 1, 2, 0},
    {SYS_getdents64, SYSCALL_LIST, 0, -1, -1, ACCESS_LIST},
    {SYS_chdir, SYSCALL_CHDIR, -1, 0, -1, ACCESS_LOOK},
    {SYS_fchdir, SYSCALL_CHDIR, 0, -1, -1, ACCESS_LOOK},
    {SYS_unlinkat, SYSCALL_PATH, 0, 1, -1, ACCESS_REMOVE},
    {SYS_renameat2, SYSCALL_MOVE, 0, 1, 3, ACCESS_READ | ACCESS_REMOVE},
    {SYS_linkat, SYSCALL_MOVE, 0, 1, 3, ACCESS_READ},
    {SYS_symlinkat, SYSCALL_PATH, 1, 2, -1, ACCESS_MAKE},
    {SYS_mkdirat, SYSCALL_PATH, 0, 1, -1, ACCESS_MAKE},
    {SYS_mknodat, SYSCALL_PATH, 0, 1, -1, ACCESS_MAKE},
    {SYS_truncate, SYSCALL_PATH, -1, 0, -1, ACCESS_UPDATE},
    {SYS_utimensat, SYSCALL_PATH, 0, 1, -1, ACCESS_UPDATE},
    {SYS_connect, SYSCALL_CONNECT, -1, -1, 1, 0},
    {SYS_io_uring_setup, SYSCALL_OPAQUE, -1, -1, -1, 0},
    {SYS_open_by_handle_at, SYSCALL_OPAQUE, -1, -1, -1, 0},
    {SYS_chroot, SYSCALL_OPAQUE, -1, -1, -1, 0},
    {SYS_pivot_root, SYSCALL_OPAQUE, -1, -1, -1, 0},
    {SYS_mount, SYSCALL_OPAQUE, -1, -1, -1, 0},
    {SYS_setns, SYSCALL_OPAQUE, -1, -1, -1, 0},
#ifdef SYS_renameat
    {SYS_renameat, SYSCALL_MOVE, 0, 1, 3, ACCESS_READ | ACCESS_REMOVE},
#endif
#ifdef SYS_open /* Newer architectures have only the calls above. */
    {SYS_open, SYSCALL_OPEN, -1, 0, 1, 0},
    {SYS_creat, SYSCALL_PATH, -1, 0, -1, ACCESS_WRITE},
    {SYS_stat, SYSCALL_PATH, -1, 0, -1, ACCESS_LOOK},
    {SYS_lstat, SYSCALL_PATH, -1, 0, -1, ACCESS_LOOK | ACCESS_LINK},
    {SYS_access, SYSCALL_PATH, -1, 0, -1, ACCESS_LOOK},
    {SYS_readlink, SYSCALL_READLINK, -1, 0, -1, ACCESS_LINK},
    {SYS_getdents, SYSCALL_LIST, 0, -1, -1, ACCESS_LIST},
    {SYS_unlink, SYSCALL_PATH, -1, 0, -1, ACCESS_REMOVE},
    {SYS_rmdir, SYSCALL_PATH, -1, 0, -1, ACCESS_REMOVE},
    {SYS_rename, SYSCALL_MOVE, -1, 0, 1, ACCESS_READ | ACCESS_REMOVE},
    {SYS_link, SYSCALL_MOVE, -1, 0, 1, ACCESS_READ},
    {SYS_symlink, SYSCALL_PATH, -1, 1, -1, ACCESS_MAKE},
    {SYS_mkdir, SYSCALL_PATH, -1, 0, -1, ACCESS_MAKE},
    {SYS_mknod, SYSCALL_PATH, -1, 0, -1, ACCESS_MAKE},
#endif
};

const struct syscall_rule *watch_rules(size_t *count)
{
    *count = COUNT(rules);
    return rules;
}

uint32_t watch_architecture(void)
{
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "the filter and the rules assume a little-endian 64-bit processor"
#elif defined(__x86_64__)
    return AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
    return AUDIT_ARCH_AARCH64;
#elif defined(__powerpc64__)
    return AUDIT_ARCH_PPC64LE;
#elif defined(__riscv)
    return AUDIT_ARCH_RISCV64;
#else
#error "add this processor's AUDIT_ARCH value"
#endif
}
