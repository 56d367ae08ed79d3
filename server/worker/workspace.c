#include "server/worker/workspace.h"

#include "common/path.h"
#include "common/random.h"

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

static int open_stream(int dir_fd, const char *name)
{
    return openat(dir_fd, name, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

bool workspace_open(struct workspace *workspace, const char *parent, struct file_cache *cache,
                    struct error *err)
{
    *workspace =
        (struct workspace){.cache = cache, .root_fd = -1, .stdout_fd = -1, .stderr_fd = -1};
    workspace->dir = path_join(&workspace->arena, parent, random_hex(&workspace->arena, 8));
    AUTO_CLOSE int fd =
        mkdir(workspace->dir, 0700) == 0 ? open(workspace->dir, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0 || mkdirat(fd, "tmp", 0755) != 0 || mkdirat(fd, "shm", 0755) != 0 ||
        (workspace->root_fd = workspace_open_dir(fd, "root", true)) < 0 ||
        (workspace->stdout_fd = open_stream(fd, "stdout")) < 0 ||
        (workspace->stderr_fd = open_stream(fd, "stderr")) < 0)
        return FAIL(err, ERR_IO, "cannot make a folder for the action: %m");
    return true;
}

static bool borrow_copies(struct workspace *workspace, struct job *job, const struct inputs *inputs,
                          struct error *err)
{
    struct store *store = job->ns->store;
    struct digests needed = {0};
    EACH (file, &inputs->files) {
        struct copy *copy =
            file_cache_take(workspace->cache, store, &file->digest, file->executable);
        PUSH(&workspace->arena, &workspace->copies, copy);
        if (copy)
            store_count_use(store, &file->digest);
        else
            PUSH(&workspace->arena, &needed, file->digest);
    }
    if (!job_fetch(job, &needed, err))
        return false;
    for (size_t i = 0; i < inputs->files.count; i++) {
        const struct input_file *file = &inputs->files.items[i];
        struct copy **copy = &workspace->copies.items[i];
        if (job->cancelled)
            return FAIL(err, ERR_CANCELLED, "the action was cancelled");
        if (!*copy && !(*copy = file_cache_make(workspace->cache, store, &file->digest,
                                                file->executable, err)))
            return job_lost(job, &file->digest, err);
    }
    return true;
}

static bool not_placed(const char *path, struct error *err)
{
    return errno == EEXIST ? FAIL(err, ERR_INVALID, "the input tree has '%s' twice", path)
                           : FAIL(err, ERR_IO, "cannot place an input: %m: %s", path);
}

/* Links come last, and nothing replaces anything, so no path here passes through a link. */
static bool place_inputs(struct workspace *workspace, const struct inputs *inputs,
                         struct error *err)
{
    EACH (folder, &inputs->folders)
        if (mkdirat(workspace->root_fd, *folder, 0755) != 0)
            return not_placed(*folder, err);
    for (size_t i = 0; i < inputs->files.count; i++)
        if (!file_cache_link(workspace->cache, workspace->copies.items[i], workspace->root_fd,
                             inputs->files.items[i].path, err))
            return false;
    EACH (link, &inputs->links)
        if (symlinkat(link->target, workspace->root_fd, link->path) != 0)
            return not_placed(link->path, err);
    return true;
}

static bool make_folder(struct workspace *workspace, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = workspace_open_dir(workspace->root_fd, path, true);
    if (fd >= 0)
        return true;
    return errno == ENOTDIR || errno == ELOOP
               ? FAIL(err, ERR_INVALID, "'%s' must be a folder, but an input is in its way", path)
               : FAIL(err, ERR_IO, "cannot make a folder for the action: %m: %s", path);
}

bool workspace_stage(struct workspace *workspace, struct job *job, const struct inputs *inputs,
                     struct error *err)
{
    if (!borrow_copies(workspace, job, inputs, err) || !place_inputs(workspace, inputs, err) ||
        !make_folder(workspace, job->working_dir, err))
        return false;
    EACH (output, &job->outputs)
        if (!make_folder(workspace, path_dir(&workspace->arena, output->in_root), err))
            return false;
    /* bubblewrap would follow links here while it can still see the host. */
    if (job->is_rootfs &&
        (!make_folder(workspace, "proc", err) || !make_folder(workspace, "dev", err) ||
         !make_folder(workspace, "sys", err)))
        return false;
    file_cache_settle();
    return true;
}

void workspace_release(struct workspace *workspace)
{
    if (!workspace->dir)
        return;
    close_at(&workspace->root_fd);
    close_at(&workspace->stdout_fd);
    close_at(&workspace->stderr_fd);
    EACH (copy, &workspace->copies)
        if (*copy)
            file_cache_inspect(workspace->cache, *copy);
    tree_remove(workspace->dir);
    EACH (copy, &workspace->copies)
        if (*copy)
            file_cache_give_back(workspace->cache, *copy);
    arena_release(&workspace->arena);
    *workspace = (struct workspace){0};
}
