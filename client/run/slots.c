#include "client/run/slots.h"

#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/sync.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_PAUSE_MS = 16,
    PAUSES_BEFORE_SUSPICION = 60
};

struct slots {
    const struct call *call;
    const char *path; /* Slot N is a lock on the Nth record, which holds its owner's process id. */
    unsigned count;
    atomic_bool job_taken;
    bool jobserver; /* make limits the jobs, whether or not it lets us ask for more. */
    int tokens;

    pthread_mutex_t queue; /* Of this call's waiting threads, only the first looks for a slot. */
    pthread_mutex_t lock;
    pthread_cond_t released;
    unsigned held; /* By this call. */
};

/* make closes the pipe for recipes that it does not take for a sub-make, and its number may be
 * reused. */
static int open_jobserver(struct arena *arena, const char *auth)
{
    const char *path = text_after(auth, "fifo:");
    if (!path) {
        int fd = (int)strtol(auth, NULL, 10);
        if (fd <= STDERR_FILENO || fcntl(fd, F_GETFD) != 0)
            return -1;
        path = arena_printf(arena, "/proc/self/fd/%d", fd);
    }
    struct stat status;
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode)
               ? open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC)
               : -1;
}

struct slots *slots_open(const struct call *call)
{
    struct slots *slots = NEW(call->arena, struct slots);
    slots->call = call;
    slots->path = path_join(call->arena, call->settings.dir, "slots");
    slots->count = call->settings.jobs
                       ? (unsigned)(call->settings.jobs < 4096 ? call->settings.jobs : 4096)
                       : process_cores();
    slots->tokens = -1;

    const char *flags = env_get(&call->command.env, "MAKEFLAGS"), *auth = NULL;
    struct strings words = strings_split(call->arena, flags ? flags : "", ' ');
    EACH (word, &words) {
        if (text_matches(*word, LIST("--jobserver-auth=*", "--jobserver-fds=*")))
            auth = strchr(*word, '=') + 1;
        slots->jobserver |= auth || text_equal(*word, "-j1");
    }
    if (auth)
        slots->tokens = open_jobserver(call->arena, auth);
    return slots;
}

void slots_close(struct slots *slots)
{
    close_at(&slots->tokens);
}

static bool is_suspended(pid_t pid)
{
    AUTO(buf) status = {0};
    AUTO_FREE char *path = xprintf("/proc/%d/status", pid);
    return file_read(path, &status, NULL) && strstr(status.data, "\nState:\tT");
}

/* With `suspicious`, a build that was suspended with Ctrl-Z does not count against the limit. */
static bool lock_one(struct slots *slots, struct slot *slot, bool suspicious)
{
    slot->lock = open(slots->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (slot->lock < 0)
        return true;
    for (unsigned i = 0, count = slots->count; i < count; i++) {
        pid_t pid = getpid();
        struct flock range = {.l_type = F_WRLCK,
                              .l_whence = SEEK_SET,
                              .l_start = (off_t)(i * sizeof pid),
                              .l_len = sizeof pid};
        if (fcntl(slot->lock, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES)) {
            (void)!pwrite(slot->lock, &pid, sizeof pid, range.l_start);
            return true;
        }
        count += suspicious && pread(slot->lock, &pid, sizeof pid, range.l_start) == sizeof pid &&
                 is_suspended(pid);
    }
    return false;
}

static bool take(struct slots *slots, struct slot *slot, bool suspicious)
{
    *slot = (struct slot){
        .slots = slots, .lock = -1, .own_job = !atomic_exchange(&slots->job_taken, true)};
    slot->token =
        !slot->own_job && slots->tokens >= 0 && read(slots->tokens, &slot->token_byte, 1) == 1;
    pthread_mutex_lock(&slots->lock);
    slots->held++;
    pthread_mutex_unlock(&slots->lock);
    if ((slot->own_job || slot->token || !slots->jobserver) && lock_one(slots, slot, suspicious))
        return true;
    slot_release(slot);
    return false;
}

bool slot_try(struct slots *slots, struct slot *slot)
{
    return take(slots, slot, false);
}

/* While this call holds every slot, there is no need to keep asking. */
static void await_own(struct slots *slots)
{
    HOLD(&slots->lock);
    while (slots->held >= slots->count)
        pthread_cond_wait(&slots->released, &slots->lock);
}

bool slot_wait(struct slots *slots, struct slot *slot, struct error *err)
{
    HOLD(&slots->queue);
    for (int pauses = 0; !cancel_wait(&slots->call->cancel,
                                      pauses < LONGEST_PAUSE_MS ? pauses : LONGEST_PAUSE_MS);) {
        await_own(slots);
        if (take(slots, slot, ++pauses % PAUSES_BEFORE_SUSPICION == 0))
            return true;
    }
    return FAIL(err, ERR_CANCELLED, "interrupted");
}

void slot_release(struct slot *slot)
{
    if (!slot->slots)
        return;
    /* Unlocked by hand, because a child that is about to execute may share the descriptor. */
    if (slot->lock >= 0)
        fcntl(slot->lock, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
    close_at(&slot->lock);
    if (slot->token)
        (void)!write(slot->slots->tokens, &slot->token_byte, 1);
    if (slot->own_job)
        slot->slots->job_taken = false;
    HOLD(&slot->slots->lock);
    slot->slots->held--;
    pthread_cond_signal(&slot->slots->released);
    slot->slots = NULL;
}
