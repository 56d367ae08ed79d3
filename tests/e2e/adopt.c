/* adopt all|none COMMAND... runs a command, and adopts its orphans. It waits for all of them, as
 * some build systems do, or reaps none, like `sleep` as a container's first process. */
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
        return 127;
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[2], argv + 2);
        _exit(127);
    }
    int status = 0;
    if (waitpid(child, &status, 0) != child)
        return 127;
    while (strcmp(argv[1], "all") == 0 && wait(NULL) > 0) {
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 127;
}
