#include "server/worker/inputs.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum {
    PATH_BYTES_PER_NODE =
        512 /* On average. Bounds the memory that a small, repeating tree costs. */
};

struct level {
    struct strings paths;
    struct digests digests;
};

struct reading {
    struct inputs *inputs;
    struct job *job;
    const struct settings *settings;
    struct level next;
    uint64_t nodes, path_bytes, size;
};

static const char *child_path(struct reading *reading, const char *parent,
                              ProtobufCBinaryData field, struct error *err)
{
    struct bytes name = field_bytes(field);
    uint64_t most = reading->settings->max_input_files;
    size_t length = strlen(parent) + 1 + name.size;
    reading->path_bytes += length;
    if (!name.size || memchr(name.data, '/', name.size) || memchr(name.data, '\0', name.size) ||
        bytes_equal(name, bytes_of(".")) || bytes_equal(name, bytes_of("..")))
        error_set(err, ERR_INVALID, "the input folder '/%s' has an entry with the bad name '%.*s'",
                  parent, (int)name.size, name.data);
    else if (name.size > NAME_MAX || length >= PATH_MAX)
        error_set(err, ERR_LIMIT, "an input's name or path is too long, in '/%s'", parent);
    else if (++reading->nodes > most || reading->path_bytes / PATH_BYTES_PER_NODE > most)
        error_set(err, ERR_LIMIT,
                  "the input tree has more than %" PRIu64 " entries (max_input_files)", most);
    else
        return arena_printf(&reading->job->arena, "%s%s%.*s", parent, *parent ? "/" : "",
                            (int)name.size, name.data);
    return NULL;
}

static bool add_file(struct reading *reading, const char *parent, const Reapi__FileNode *node,
                     struct error *err)
{
    struct input_file file = {.path = child_path(reading, parent, node->name, err),
                              .executable = node->is_executable};
    if (!file.path || !reapi_digest_read(node->digest, &file.digest, err))
        return false;
    if ((reading->size += file.digest.size) > reading->settings->max_input_size)
        return FAIL(err, ERR_LIMIT, "the inputs are larger than %" PRIu64 " bytes (max_input_size)",
                    reading->settings->max_input_size);
    PUSH(&reading->job->arena, &reading->inputs->files, file);
    return true;
}

static bool add_link(struct reading *reading, const char *parent, const Reapi__SymlinkNode *node,
                     struct error *err)
{
    struct arena *arena = &reading->job->arena;
    struct input_link link = {child_path(reading, parent, node->name, err), NULL};
    if (!link.path)
        return false;
    if (!node->target.len || node->target.len >= PATH_MAX ||
        !(link.target = field_text(arena, node->target)))
        return FAIL(err, ERR_INVALID, "the input link '%s' has a bad target", link.path);
    reading->path_bytes += node->target.len;
    /* No link can leave a root that is the sandbox's own. */
    if (!reading->job->is_rootfs && !job_path_in_root(arena, parent, link.target))
        return FAIL(err, ERR_INVALID, "the input link '%s' leaves the input root", link.path);
    PUSH(arena, &reading->inputs->links, link);
    return true;
}

static bool add_folder(struct reading *reading, const char *parent,
                       const Reapi__DirectoryNode *node, struct error *err)
{
    struct arena *arena = &reading->job->arena;
    const char *path = child_path(reading, parent, node->name, err);
    struct digest digest;
    if (!path || !reapi_digest_read(node->digest, &digest, err))
        return false;
    strings_push(arena, &reading->inputs->folders, path);
    strings_push(arena, &reading->next.paths, path);
    PUSH(arena, &reading->next.digests, digest);
    return true;
}

static bool read_folder(struct reading *reading, const char *path, const struct digest *digest,
                        struct error *err)
{
    AUTO(arena) scratch = {0};
    const Reapi__Directory *folder = namespace_read_message(
        reading->job->ns, digest, &reapi__directory__descriptor, &scratch, err);
    if (!folder)
        return job_lost(reading->job, digest, err);
    for (size_t i = 0; i < folder->n_files; i++)
        if (!add_file(reading, path, folder->files[i], err))
            return false;
    for (size_t i = 0; i < folder->n_symlinks; i++)
        if (!add_link(reading, path, folder->symlinks[i], err))
            return false;
    for (size_t i = 0; i < folder->n_directories; i++)
        if (!add_folder(reading, path, folder->directories[i], err))
            return false;
    return true;
}

bool inputs_read(struct inputs *inputs, struct job *job, const struct settings *settings,
                 struct error *err)
{
    struct reading reading = {.inputs = inputs, .job = job, .settings = settings};
    strings_push(&job->arena, &reading.next.paths, "");
    PUSH(&job->arena, &reading.next.digests, job->input_root);
    /* A level at a time, so that an upstream is asked once for each. */
    for (unsigned depth = 0; reading.next.paths.count; depth++) {
        if (depth > MAX_TREE_DEPTH)
            return FAIL(err, ERR_LIMIT, "the input tree is deeper than %d folders", MAX_TREE_DEPTH);
        struct level level = reading.next;
        reading.next = (struct level){0};
        if (!job_fetch(job, &level.digests, err))
            return false;
        for (size_t i = 0; i < level.paths.count; i++)
            if (!read_folder(&reading, level.paths.items[i], &level.digests.items[i], err))
                return false;
    }
    return true;
}
