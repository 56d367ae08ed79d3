/* refuse PROFILE COMMAND... runs a command without the system calls that a container refuses.
 *   seccomp  seccomp()
 *   both     seccomp() and ptrace()
 *   docker   what the default profile of Docker 19.03 refuses, among the calls that Cubby makes
 *   gvisor   what gVisor of December 2022 lacks, among the same */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE(call, error) LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), FAIL(error)
#define REFUSE_IF(call, argument, test, value, error)                                              \
    LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3), LOAD(args[argument]),               \
        BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), FAIL(error)
#define PROFILE(name)                                                                              \
    {                                                                                              \
#name,                                                                                     \
        {                                                                                          \
            sizeof(name) / sizeof *(name), name                                                    \
        }                                                                                          \
    }

enum {
    GET_SYSCALL_INFO = 0x420e,
    NEW_LISTENER = 1 << 3,
    NEW_USER_NAMESPACE = 0x10000000,
    NO_AUTOMOUNT = 0x800,
};

static struct sock_filter seccomp[] = {REFUSE(SYS_seccomp, EPERM), ALLOW};
static struct sock_filter both[] = {REFUSE(SYS_seccomp, EPERM), REFUSE(SYS_ptrace, EPERM), ALLOW};
static struct sock_filter docker[] = {
    REFUSE(SYS_process_vm_readv, EPERM),
    REFUSE(SYS_process_vm_writev, EPERM),
    REFUSE(SYS_pidfd_open, EPERM),
    REFUSE(SYS_pidfd_send_signal, EPERM),
    REFUSE(SYS_close_range, EPERM),
    REFUSE(SYS_openat2, EPERM),
    REFUSE(SYS_personality, EPERM),
    REFUSE(SYS_unshare, EPERM),
    REFUSE(SYS_mount, EPERM),
    REFUSE_IF(SYS_clone, 0, BPF_JSET, NEW_USER_NAMESPACE, EPERM),
    /* With EPERM for these two, no program of a current C library would work. */
    REFUSE(SYS_clone3, ENOSYS),
    REFUSE(SYS_faccessat2, ENOSYS),
    ALLOW,
};
static struct sock_filter gvisor[] = {
    REFUSE_IF(SYS_seccomp, 1, BPF_JSET, NEW_LISTENER, EINVAL),
    REFUSE_IF(SYS_ptrace, 0, BPF_JEQ, GET_SYSCALL_INFO, EIO),
    REFUSE_IF(SYS_statx, 2, BPF_JSET, NO_AUTOMOUNT, EINVAL),
    REFUSE(SYS_process_vm_readv, ENOSYS),
    REFUSE(SYS_process_vm_writev, ENOSYS),
    REFUSE(SYS_pidfd_open, ENOSYS),
    REFUSE(SYS_pidfd_send_signal, ENOSYS),
    REFUSE(SYS_close_range, ENOSYS),
    REFUSE(SYS_openat2, ENOSYS),
    REFUSE(SYS_personality, EINVAL),
    REFUSE(SYS_clone3, ENOSYS),
    REFUSE(SYS_faccessat2, ENOSYS),
    ALLOW,
};

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        struct sock_fprog filter;
    } profiles[] = {PROFILE(seccomp), PROFILE(both), PROFILE(docker), PROFILE(gvisor)};
    for (size_t i = 0; argc > 2 && i < sizeof profiles / sizeof *profiles; i++)
        if (strcmp(argv[1], profiles[i].name) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &profiles[i].filter) == 0)
            execvp(argv[2], argv + 2);
    return 127;
}
