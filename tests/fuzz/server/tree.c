/* An Action, its Command and its input tree. Each part is a message, and a digest's size is the
 * number of a part. So folders can be shared, and can even hold themselves. */
#include "targets.h"

#include "common/text.h"
#include "proto/wire/message.h"
#include "server/worker/inputs.h"

#include <string.h>

enum {
    MOST_FILES = 300,
    MOST_BYTES = 1 << 20,
    TIMEOUT_MS = 60 * 1000,
};

__typeof__(namespace_fetch) __wrap_namespace_fetch;
__typeof__(namespace_read_message) __wrap_namespace_read_message;

bool __wrap_namespace_fetch(struct namespace *ns, const struct digests *blobs, struct arena *arena,
                            struct digests *missing, struct error *err)
{
    (void)ns, (void)err;
    EACH (digest, blobs)
        if (digest->size >= fuzz_current()->parts.count)
            PUSH(arena, missing, *digest);
    return true;
}

void *__wrap_namespace_read_message(struct namespace *ns, const struct digest *digest,
                                    const ProtobufCMessageDescriptor *type, struct arena *arena,
                                    struct error *err)
{
    (void)ns;
    REQUIRE(digest->size < fuzz_current()->parts.count);
    return message_unpack(arena, type, fuzz_current()->parts.items[digest->size], err);
}

static bool stays_in_root(const char *path)
{
    return !text_matches(path, LIST("/*", "..", "../*", "*/..")) && !strstr(path, "/../");
}

static void check(const struct job *job, const struct inputs *inputs)
{
    uint64_t size = 0;
    REQUIRE(stays_in_root(job->working_dir));
    REQUIRE(job->timeout_ms >= 0 && job->timeout_ms <= TIMEOUT_MS);
    EACH (output, &job->outputs)
        REQUIRE(stays_in_root(output->in_root));
    REQUIRE(inputs->folders.count + inputs->files.count + inputs->links.count <= MOST_FILES);
    EACH (folder, &inputs->folders)
        REQUIRE(stays_in_root(*folder));
    EACH (link, &inputs->links)
        REQUIRE(stays_in_root(link->path) && (job->is_rootfs || link->target[0] != '/'));
    EACH (file, &inputs->files) {
        REQUIRE(stays_in_root(file->path) && file->digest.size <= MOST_BYTES - size);
        size += file->digest.size;
    }
}

void fuzz_tree(struct fuzz *fuzz)
{
    (void)fuzz;
    struct settings settings = {.max_input_files = MOST_FILES, .max_input_size = MOST_BYTES};
    struct job *job = job_new(NULL, &(struct digest){0});
    struct inputs inputs = {0};
    struct error err = {0};
    if (job_load(job, TIMEOUT_MS, &err) && inputs_read(&inputs, job, &settings, &err))
        check(job, &inputs);
    else
        REQUIRE(err.code && *err.message);
    job_free(job);
}
