#include "server/worker/input_tree.h"

#include <inttypes.h>

/* A folder on one level, and how often it is there. */
struct occurrence {
    struct tree_folder *folder;
    uint64_t times;
};

struct level {
    struct occurrence *items;
    size_t count, capacity;
};

struct reading {
    struct job *job;
    const struct settings *settings;
    struct arena *arena;
    struct table folders; /* By their digests. */
    uint64_t entries, size, message_bytes;
};

static void reading_release(struct reading *reading)
{
    table_release(&reading->folders);
}

bool input_tree_too_many(const struct settings *settings, struct error *err)
{
    return FAIL(err, ERR_LIMIT,
                "the input tree has more than %" PRIu64 " entries (max_input_files)",
                settings->max_input_files);
}

/* False if the sum would be more than `most`. */
static bool add_within(uint64_t *sum, uint64_t times, uint64_t amount, uint64_t most)
{
    uint64_t product;
    return !__builtin_mul_overflow(times, amount, &product) &&
           !__builtin_add_overflow(*sum, product, sum) && *sum <= most;
}

static struct tree_folder *folder_of(struct reading *reading, const struct digest *digest)
{
    struct tree_folder *folder = table_get(&reading->folders, BYTES_IN(*digest));
    if (!folder) {
        folder = NEW(reading->arena, struct tree_folder);
        folder->digest = *digest;
        table_put(&reading->folders, BYTES_IN(folder->digest), folder);
    }
    return folder;
}

static struct tree_entry *add_entry(struct reading *reading, struct tree_folder *folder,
                                    ProtobufCBinaryData name)
{
    struct tree_entry *entry = &folder->entries[folder->count++];
    entry->name = arena_bytes(reading->arena, field_bytes(name));
    return entry;
}

static bool read_folder(struct reading *reading, struct tree_folder *folder, struct error *err)
{
    AUTO(arena) scratch = {0};
    const Reapi__Directory *message = namespace_read_message(
        reading->job->ns, &folder->digest, &reapi__directory__descriptor, &scratch, err);
    if (!message)
        return job_lost(reading->job, &folder->digest, err);
    size_t count = message->n_files + message->n_symlinks + message->n_directories;
    folder->entries = arena_alloc(reading->arena, count * sizeof *folder->entries);
    for (size_t i = 0; i < message->n_files; i++) {
        struct tree_entry *entry = add_entry(reading, folder, message->files[i]->name);
        entry->executable = message->files[i]->is_executable;
        if (!reapi_digest_read(message->files[i]->digest, &entry->digest, err))
            return false;
    }
    for (size_t i = 0; i < message->n_symlinks; i++)
        add_entry(reading, folder, message->symlinks[i]->name)->target =
            arena_bytes(reading->arena, field_bytes(message->symlinks[i]->target));
    for (size_t i = 0; i < message->n_directories; i++) {
        struct digest digest;
        if (!reapi_digest_read(message->directories[i]->digest, &digest, err))
            return false;
        add_entry(reading, folder, message->directories[i]->name)->folder =
            folder_of(reading, &digest);
    }
    return true;
}

/* All at once, so that an upstream is asked once for each level. */
static bool fetch_level(struct reading *reading, const struct level *level, struct error *err)
{
    struct digests unread = {0};
    EACH (item, level) {
        if (item->folder->entries)
            continue;
        PUSH(reading->arena, &unread, item->folder->digest);
        if (!add_within(&reading->message_bytes, 1, item->folder->digest.size, UINT64_MAX) ||
            reading->message_bytes / TREE_BYTES_PER_ENTRY > reading->settings->max_input_files)
            return input_tree_too_many(reading->settings, err);
    }
    return job_fetch(reading->job, &unread, err);
}

static bool count_folder(struct reading *reading, struct occurrence item, struct level *next,
                         struct error *err)
{
    const struct settings *settings = reading->settings;
    if (!item.folder->entries && !read_folder(reading, item.folder, err))
        return false;
    if (!add_within(&reading->entries, item.times, item.folder->count, settings->max_input_files))
        return input_tree_too_many(settings, err);
    for (size_t i = 0; i < item.folder->count; i++) {
        const struct tree_entry *entry = &item.folder->entries[i];
        if (!add_within(&reading->size, item.times, entry->digest.size, settings->max_input_size))
            return FAIL(err, ERR_LIMIT,
                        "the inputs are larger than %" PRIu64 " bytes (max_input_size)",
                        settings->max_input_size);
        if (entry->folder && !entry->folder->coming)
            PUSH(reading->arena, next, (struct occurrence){.folder = entry->folder});
        if (entry->folder)
            entry->folder->coming += item.times;
    }
    return true;
}

const struct tree_folder *input_tree_read(struct job *job, const struct settings *settings,
                                          struct arena *arena, struct error *err)
{
    AUTO(reading) reading = {.job = job, .settings = settings, .arena = arena};
    struct tree_folder *root = folder_of(&reading, &job->input_root);
    struct level level = {0};
    PUSH(arena, &level, (struct occurrence){root, 1});
    for (unsigned depth = 0; level.count; depth++) {
        if (depth > MAX_TREE_DEPTH) {
            error_set(err, ERR_LIMIT, "the input tree is deeper than %d folders", MAX_TREE_DEPTH);
            return NULL;
        }
        struct level next = {0};
        if (!fetch_level(&reading, &level, err))
            return NULL;
        EACH (item, &level)
            if (!count_folder(&reading, *item, &next, err))
                return NULL;
        EACH (item, &next) {
            item->times = item->folder->coming;
            item->folder->coming = 0;
        }
        level = next;
    }
    return root;
}
