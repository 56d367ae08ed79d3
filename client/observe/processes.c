#include "client/observe/processes.h"

#include "client/observe/kernel.h"
#include "client/observe/method.h"
#include "common/file.h"
#include "common/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Older containers have no pidfds. The process's folder in /proc is a handle too. */
static int open_handle(pid_t pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd >= 0 || !method_has_own_proc())
        return pidfd;
    AUTO_FREE char *folder = xprintf("/proc/%d", pid);
    return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool kill_member(const struct run_process *member)
{
    char byte = 0;
    return syscall(SYS_pidfd_send_signal, member->handle, SIGKILL, NULL, 0) == 0 ||
           (errno != ESRCH && readlinkat(member->handle, "exe", &byte, 1) > 0 &&
            kill(member->pid, SIGKILL) == 0);
}

void processes_add(struct processes *processes, struct arena *arena, pid_t pid)
{
    struct run_process member = {pid, open_handle(pid), false};
    HOLD(&processes->lock);
    if (member.handle >= 0)
        PUSH(arena, &processes->members, member);
}

void processes_kill_held(struct processes *processes, struct arena *arena, pid_t pid)
{
    HOLD(&processes->lock);
    PUSH(arena, &processes->members, (struct run_process){pid, -1, kill(pid, SIGKILL) == 0});
}

void processes_kill(struct processes *processes)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    HOLD(&processes->lock);
    EACH (member, &processes->members)
        member->killed |= kill_member(member);
}

/* When a parent has been reaped, those of its children that it had not reaped are this process's.
 */
void processes_reap(struct processes *processes, pid_t first)
{
    HOLD(&processes->lock);
    EACH (member, &processes->members) {
        if (member->killed && member->pid != first)
            process_wait(member->pid);
        member->killed = false;
    }
}

void processes_release(struct processes *processes)
{
    EACH (member, &processes->members)
        close_at(&member->handle);
}

void processes_stop_adopting(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
}
