#include "server/worker/beneath.h"

#include "common/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_DIR (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

int workspace_open_dir(int root_fd, const char *path, bool create)
{
    AUTO_FREE char *copy = xstrdup(path);
    char *rest = copy;
    int fd = openat(root_fd, ".", OPEN_DIR);
    for (const char *name; fd >= 0 && (name = strtok_r(rest, "/", &rest));) {
        AUTO_CLOSE int parent = fd;
        if (create && mkdirat(parent, name, 0755) != 0 && errno != EEXIST)
            return -1;
        fd = openat(parent, name, OPEN_DIR);
    }
    return fd;
}
