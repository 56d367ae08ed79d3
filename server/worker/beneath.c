#include "server/worker/beneath.h"

#include "common/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_DIR (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    MAX_OPEN_DEPTH = 32
};

int beneath_open_dir(int root_fd, const char *path, bool create)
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

struct removal {
    int top_fd;
    unsigned lifted; /* Folders that lay too deep are moved to the top, under these numbers. */
};

static void remove_at(struct removal *removal, int parent, const char *name, unsigned depth)
{
    if (unlinkat(parent, name, 0) == 0 || errno != EISDIR)
        return;
    fchmodat(parent, name, 0700, 0);
    if (depth > MAX_OPEN_DEPTH) {
        AUTO_FREE char *number = xprintf("%u", removal->lifted++);
        renameat(parent, name, removal->top_fd, number);
        return;
    }
    int fd = openat(parent, name, OPEN_DIR);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        close_at(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (!text_matches(entry->d_name, LIST(".", "..")))
            remove_at(removal, fd, entry->d_name, depth + 1);
    closedir(dir);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void beneath_remove(const char *path)
{
    AUTO_CLOSE int top_fd = open(path, OPEN_DIR);
    struct removal removal = {top_fd, 0};
    for (unsigned before = ~0U; top_fd >= 0 && before != removal.lifted;) {
        before = removal.lifted;
        remove_at(&removal, AT_FDCWD, path, 0);
    }
}
