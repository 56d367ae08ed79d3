#include "server/worker/inputs.h"

#include <limits.h>
#include <string.h>

struct placed_folder {
    const char *path;
    const struct tree_folder *folder;
};

struct expansion {
    struct inputs *inputs;
    struct job *job;
    const struct settings *settings;
    struct arena *scratch;
    VEC(struct placed_folder) queue;
    uint64_t path_bytes;
};

static const char *child_path(struct expansion *expansion, const char *parent,
                              const struct tree_entry *entry, struct error *err)
{
    struct bytes name = entry->name;
    size_t length = strlen(parent) + 1 + name.size;
    expansion->path_bytes += length + entry->target.size;
    if (!name.size || memchr(name.data, '/', name.size) || memchr(name.data, '\0', name.size) ||
        bytes_equal(name, bytes_of(".")) || bytes_equal(name, bytes_of("..")))
        error_set(err, ERR_INVALID, "the input folder '/%s' has an entry with the bad name '%.*s'",
                  parent, (int)name.size, name.data);
    else if (name.size > NAME_MAX || length >= PATH_MAX)
        error_set(err, ERR_LIMIT, "an input's name or path is too long, in '/%s'", parent);
    else if (expansion->path_bytes / TREE_BYTES_PER_ENTRY > expansion->settings->max_input_files)
        input_tree_too_many(expansion->settings, err);
    else
        return arena_printf(&expansion->job->arena, "%s%s%s", parent, *parent ? "/" : "",
                            name.data);
    return NULL;
}

static bool add_link(struct expansion *expansion, const char *parent, const char *path,
                     struct bytes target, struct error *err)
{
    struct arena *arena = &expansion->job->arena;
    struct input_link link = {path, NULL};
    if (!target.size || target.size >= PATH_MAX ||
        !(link.target = field_text(arena, field_of(target))))
        return FAIL(err, ERR_INVALID, "the input link '%s' has a bad target", path);
    /* No link can leave a root that is the sandbox's own. */
    if (!expansion->job->is_rootfs && !job_path_in_root(arena, parent, link.target))
        return FAIL(err, ERR_INVALID, "the input link '%s' leaves the input root", path);
    PUSH(arena, &expansion->inputs->links, link);
    return true;
}

static bool add_entry(struct expansion *expansion, const char *parent,
                      const struct tree_entry *entry, struct error *err)
{
    struct arena *arena = &expansion->job->arena;
    const char *path = child_path(expansion, parent, entry, err);
    if (!path)
        return false;
    if (entry->target.data)
        return add_link(expansion, parent, path, entry->target, err);
    if (entry->folder) {
        strings_push(arena, &expansion->inputs->folders, path);
        PUSH(expansion->scratch, &expansion->queue, (struct placed_folder){path, entry->folder});
    } else {
        PUSH(arena, &expansion->inputs->files,
             (struct input_file){path, entry->digest, entry->executable});
    }
    return true;
}

bool inputs_read(struct inputs *inputs, struct job *job, const struct settings *settings,
                 struct error *err)
{
    AUTO(arena) scratch = {0};
    struct expansion expansion = {inputs, job, settings, .scratch = &scratch};
    const struct tree_folder *root = input_tree_read(job, settings, &scratch, err);
    if (!root)
        return false;
    PUSH(&scratch, &expansion.queue, (struct placed_folder){"", root});
    for (size_t next = 0; next < expansion.queue.count; next++) {
        struct placed_folder placed = expansion.queue.items[next];
        for (size_t i = 0; i < placed.folder->count; i++)
            if (!add_entry(&expansion, placed.path, &placed.folder->entries[i], err))
                return false;
    }
    return true;
}
