#include "server/worker/outputs.h"

#include "common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct collector {
    struct arena *arena;
    struct store *store;
    const struct settings *settings;
    uint64_t nodes, size;
    Reapi__Tree *tree; /* Of the output folder that is being read. */
    struct table in_tree;
};

static Reapi__Digest *store_file(struct collector *collector, int fd, struct error *err)
{
    struct digest digest;
    return digest_of_fd(fd, &digest, err) && (store_has(collector->store, &digest) ||
                                              store_add_fd(collector->store, &digest, fd, err))
               ? reapi_digest_of(collector->arena, &digest)
               : NULL;
}

/* What is at one name: a file's digest, a link's target, or an open folder. */
struct node {
    struct stat status;
    Reapi__Digest *digest;
    const char *target;
    int fd;
};

static void node_release(struct node *node)
{
    close_at(&node->fd);
}

static const char *through(struct arena *arena, int dir_fd, const char *name)
{
    return arena_printf(arena, "/proc/self/fd/%d/%s", dir_fd, name);
}

/* Leaves the mode 0 if there is nothing. */
static bool read_node(struct collector *collector, int dir_fd, const char *name, struct node *node,
                      struct error *err)
{
    const struct settings *settings = collector->settings;
    if (fstatat(dir_fd, name, &node->status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || FAIL(err, ERR_FAILED, "cannot read '%s': %m", name);
    if (++collector->nodes > settings->max_input_files ||
        (collector->size += (uint64_t)node->status.st_size) > settings->max_input_size)
        return FAIL(err, ERR_LIMIT, "the outputs exceed max_input_files or max_input_size");
    if (S_ISLNK(node->status.st_mode)) {
        node->target = file_link_target(collector->arena, through(collector->arena, dir_fd, name));
        return (node->target && *node->target != '/') ||
               FAIL(err, ERR_FAILED, "'%s' is a link to an absolute path", name);
    }
    if (!S_ISREG(node->status.st_mode) && !S_ISDIR(node->status.st_mode))
        return FAIL(err, ERR_FAILED, "'%s' is no file, folder or link", name);
    if ((node->fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return FAIL(err, ERR_FAILED, "cannot read '%s': %m", name);
    return S_ISDIR(node->status.st_mode) || (node->digest = store_file(collector, node->fd, err));
}

static Reapi__Directory *read_folder(struct collector *collector, int fd, unsigned depth,
                                     struct error *err);

static bool add_subfolder(struct collector *collector, Reapi__Directory *parent, const char *name,
                          int fd, unsigned depth, struct error *err)
{
    struct arena *arena = collector->arena;
    if (depth == MAX_TREE_DEPTH)
        return FAIL(err, ERR_LIMIT, "it is deeper than %d folders", MAX_TREE_DEPTH);
    Reapi__Directory *folder = read_folder(collector, fd, depth + 1, err);
    if (!folder)
        return false;
    struct digest *digest = NEW(arena, struct digest);
    *digest = digest_of(message_bytes(arena, &folder->base));
    if (!table_get(&collector->in_tree, digest_key(digest))) {
        table_put(&collector->in_tree, digest_key(digest), folder);
        MESSAGE_ADD(arena, collector->tree, children, folder);
    }
    Reapi__DirectoryNode *entry = message_new(arena, &reapi__directory_node__descriptor);
    entry->name = field_of_text(name);
    entry->digest = reapi_digest_of(arena, digest);
    MESSAGE_ADD(arena, parent, directories, entry);
    return true;
}

static Reapi__Directory *read_folder(struct collector *collector, int fd, unsigned depth,
                                     struct error *err)
{
    struct arena *arena = collector->arena;
    struct strings names;
    if (!dir_list(arena, through(arena, fd, "."), &names, err))
        return NULL;
    Reapi__Directory *folder = message_new(arena, &reapi__directory__descriptor);
    EACH (name, &names) {
        AUTO(node) node = {.fd = -1};
        if (!read_node(collector, fd, *name, &node, err))
            return NULL;
        if (node.digest) {
            Reapi__FileNode *file = message_new(arena, &reapi__file_node__descriptor);
            file->name = field_of_text(*name);
            file->digest = node.digest;
            file->is_executable = (node.status.st_mode & S_IXUSR) != 0;
            MESSAGE_ADD(arena, folder, files, file);
        } else if (node.target) {
            Reapi__SymlinkNode *link = message_new(arena, &reapi__symlink_node__descriptor);
            link->name = field_of_text(*name);
            link->target = field_of_text(node.target);
            MESSAGE_ADD(arena, folder, symlinks, link);
        } else if (node.fd >= 0 && !add_subfolder(collector, folder, *name, node.fd, depth, err)) {
            return NULL;
        }
    }
    return folder;
}

static bool add_tree(struct collector *collector, const char *path, int fd,
                     Reapi__ActionResult *result, struct error *err)
{
    struct arena *arena = collector->arena;
    collector->tree = message_new(arena, &reapi__tree__descriptor);
    collector->tree->root = read_folder(collector, fd, 0, err);
    table_release(&collector->in_tree);
    if (!collector->tree->root)
        return false;
    struct bytes packed = message_bytes(arena, &collector->tree->base);
    struct digest digest = digest_of(packed);
    Reapi__OutputDirectory *output = message_new(arena, &reapi__output_directory__descriptor);
    output->path = field_of_text(path);
    output->tree_digest = reapi_digest_of(arena, &digest);
    MESSAGE_ADD(arena, result, output_directories, output);
    return store_add(collector->store, &digest, ENCODING_PLAIN, packed, err);
}

static void add_link(struct job *job, const struct job_output *output, const char *target,
                     Reapi__ActionResult *result)
{
    Reapi__OutputSymlink *link = message_new(&job->arena, &reapi__output_symlink__descriptor);
    link->path = field_of_text(output->path);
    link->target = field_of_text(target);
    if (job->command->n_output_paths)
        MESSAGE_ADD(&job->arena, result, output_symlinks, link);
    else if (output->old_directory)
        MESSAGE_ADD(&job->arena, result, output_directory_symlinks, link);
    else
        MESSAGE_ADD(&job->arena, result, output_file_symlinks, link);
}

static bool collect(struct collector *collector, struct job *job, int root_fd,
                    const struct job_output *output, Reapi__ActionResult *result, struct error *err)
{
    struct arena *arena = collector->arena;
    AUTO_CLOSE int parent = workspace_open_dir(root_fd, path_dir(arena, output->in_root), false);
    if (parent < 0)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
               FAIL(err, ERR_FAILED, "cannot open its folder: %m");
    AUTO(node) node = {.fd = -1};
    if (!read_node(collector, parent, *output->in_root ? path_base(output->in_root) : ".", &node,
                   err))
        return false;
    if (node.digest) {
        Reapi__OutputFile *file = message_new(arena, &reapi__output_file__descriptor);
        file->path = field_of_text(output->path);
        file->digest = node.digest;
        file->is_executable = (node.status.st_mode & S_IXUSR) != 0;
        MESSAGE_ADD(arena, result, output_files, file);
    } else if (node.target) {
        add_link(job, output, node.target, result);
    } else if (node.fd >= 0) {
        return add_tree(collector, output->path, node.fd, result, err);
    }
    return true;
}

bool outputs_collect(struct job *job, const struct workspace *workspace,
                     const struct settings *settings, bool only_streams,
                     Reapi__ActionResult *result, struct error *err)
{
    struct collector collector = {
        .arena = &job->arena, .store = job->ns->store, .settings = settings};
    if (!(result->stdout_digest = store_file(&collector, workspace->stdout_fd, err)) ||
        !(result->stderr_digest = store_file(&collector, workspace->stderr_fd, err)))
        return false;
    EACH (output, &job->outputs)
        if (!only_streams && !collect(&collector, job, workspace->root_fd, output, result, err))
            return FAIL_IN(err, "the output '%s'", output->path);
    return true;
}
