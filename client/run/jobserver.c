#include "client/run/jobserver.h"

#include "common/process.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* make closes the pipe for recipes that it does not take for a sub-make, and its number may be
 * reused. */
static int open_pipe(struct arena *arena, const char *auth)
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

void jobserver_open(struct jobserver *jobserver, const struct call *call)
{
    const char *flags = env_get(&call->command.env, "MAKEFLAGS"), *auth = NULL;
    struct strings words = strings_split(call->arena, flags ? flags : "", ' ');
    EACH (word, &words) {
        if (text_matches(*word, LIST("--jobserver-auth=*", "--jobserver-fds=*")))
            auth = strchr(*word, '=') + 1;
        jobserver->limits |= auth || text_equal(*word, "-j1");
    }
    jobserver->tokens = auth ? open_pipe(call->arena, auth) : -1;
}

void jobserver_release(struct jobserver *jobserver)
{
    close_at(&jobserver->tokens);
}

bool jobserver_take(struct jobserver *jobserver, struct job_token *token)
{
    if (!jobserver->limits)
        token->kind = TOKEN_UNLIMITED;
    else if (!atomic_exchange(&jobserver->own_job_taken, true))
        token->kind = TOKEN_OWN_JOB;
    else if (jobserver->tokens >= 0 && read(jobserver->tokens, &token->byte, 1) == 1)
        token->kind = TOKEN_FROM_PIPE;
    return token->kind != TOKEN_NONE;
}

void jobserver_give_back(struct jobserver *jobserver, struct job_token *token)
{
    if (token->kind == TOKEN_FROM_PIPE)
        (void)!write(jobserver->tokens, &token->byte, 1);
    if (token->kind == TOKEN_OWN_JOB)
        jobserver->own_job_taken = false;
    token->kind = TOKEN_NONE;
}
