#include "common/userns.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTAINER_CURE                                                                             \
    "start the container with --security-opt seccomp=unconfined --security-opt "                   \
    "apparmor=unconfined --security-opt systempaths=unconfined"

enum outcome {
    WORKS,
    NO_NAMESPACE,
    NO_PROC
};

/* The first row whose file matches names the obstacle. A container shows its host's settings too,
 * so its own signs come before AppArmor's setting. */
static const struct {
    const char *file, *pattern, *cure;
} obstacles[] = {
    {"sys/user/max_user_namespaces", "0\n", "run 'sysctl -w user.max_user_namespaces=15000'"},
    {"sys/kernel/unprivileged_userns_clone", "0\n",
     "run 'sysctl -w kernel.unprivileged_userns_clone=1'"},
    {"self/attr/current", "*docker-default*", CONTAINER_CURE},
    {"self/attr/current", "*containerd*", CONTAINER_CURE},
    {"self/mounts", "* /proc/keys *", CONTAINER_CURE},
    {"sys/kernel/apparmor_restrict_unprivileged_userns", "1\n",
     "AppArmor allows them only to programs with a profile: copy share/cubby/apparmor/cubbyd to "
     "/etc/apparmor.d, and run 'apparmor_parser -r /etc/apparmor.d/cubbyd'"},
    {"self/mounts", "* /proc/sys *",
     "nothing may cover a part of /proc: under systemd, turn off ProtectKernelTunables and "
     "ProtectKernelLogs"},
    {"self/status", "*\nSeccomp:\t2\n*",
     "a seccomp filter is in force: in Docker, " CONTAINER_CURE
     "; under systemd, loosen RestrictNamespaces"},
};

static bool write_setting(const char *path, const char *value)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, value, strlen(value)) >= 0;
}

/* It allocates nothing, since the child of a threaded program may call it. */
static bool map_to_itself(const char *path, unsigned id)
{
    char line[sizeof "4294967295 4294967295 1"];
    snprintf(line, sizeof line, "%u %u 1", id, id);
    return write_setting(path, line);
}

bool userns_enter(int flags)
{
    unsigned user = geteuid(), group = getegid();
    return unshare(CLONE_NEWUSER | flags) == 0 && write_setting("/proc/self/setgroups", "deny") &&
           map_to_itself("/proc/self/uid_map", user) && map_to_itself("/proc/self/gid_map", group);
}

/* Where there can be no child, nothing is known against the namespaces. */
static enum outcome in_child(enum outcome (*attempt)(void))
{
    pid_t pid = (pid_t)syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        _exit((int)attempt());
    int status = pid < 0 ? 0 : process_wait(pid);
    return WIFEXITED(status) ? (enum outcome)WEXITSTATUS(status) : NO_NAMESPACE;
}

static enum outcome mount_proc(void)
{
    return mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0 ? WORKS
                                                                                       : NO_PROC;
}

/* AppArmor may grant the namespace and withhold every capability in it, which a mount shows. */
static enum outcome enter(void)
{
    return userns_enter(CLONE_NEWNS | CLONE_NEWPID) &&
                   mount("none", "/", "", MS_REC | MS_PRIVATE, NULL) == 0
               ? in_child(mount_proc)
               : NO_NAMESPACE;
}

bool userns_check(struct error *err)
{
    enum outcome outcome = in_child(enter);
    return outcome == WORKS || FAIL(err, ERR_DENIED, "%s",
                                    outcome == NO_PROC ? "a user namespace may not mount /proc"
                                                       : "user namespaces are denied");
}

const char *userns_cure(struct arena *arena, const char *proc)
{
    for (size_t i = 0; i < COUNT(obstacles); i++) {
        AUTO(buf) text = {0};
        if (file_read(path_join(arena, proc, obstacles[i].file), &text, NULL) &&
            text_matches(buf_text(&text), LIST(obstacles[i].pattern)))
            return obstacles[i].cure;
    }
    return "run outside any chroot; in Docker, " CONTAINER_CURE;
}
