#include "server/cache/prewarm.h"

#include "common/log.h"
#include "common/path.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    OFFER_EVERY = 1024
};

struct pass {
    struct prewarm *prewarm;
    struct arena arena;
    struct digests unoffered;
    size_t files, failures;
};

static void note_failure(struct pass *pass, const struct error *cause)
{
    if (!pass->failures++)
        LOG_WARN("seed_failed", "cause", cause->message);
}

static void offer(struct pass *pass)
{
    struct error err = {0};
    EACH (ns, pass->prewarm->namespaces)
        if (ns->upstream.remote && !transfer_offer(&ns->upstream, &pass->unoffered, &err))
            note_failure(pass, &err);
    pass->unoffered.count = 0;
}

static bool copy_file(struct pass *pass, const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct digest digest;
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    if (!digest_of_fd(fd, &digest, err))
        return FAIL_IN(err, "%s", path);
    EACH (ns, pass->prewarm->namespaces)
        if (!store_has(ns->store, &digest) && !store_add_fd(ns->store, &digest, fd, err))
            return FAIL_IN(err, "%s", path);
    pass->files++;
    PUSH(&pass->arena, &pass->unoffered, digest);
    if (pass->unoffered.count == OFFER_EVERY)
        offer(pass);
    return true;
}

static void copy_path(struct pass *pass, const char *path)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    struct stat status;
    struct strings names = {0};
    if (pass->prewarm->stopping || lstat(path, &status) != 0)
        return;
    if ((S_ISREG(status.st_mode) && !copy_file(pass, path, &err)) ||
        (S_ISDIR(status.st_mode) && !dir_list(&arena, path, &names, &err)))
        note_failure(pass, &err);
    EACH (name, &names)
        copy_path(pass, path_join(&arena, path, *name));
}

static void copy_all(void *context)
{
    struct pass pass = {.prewarm = context};
    struct strings paths = settings_list(&pass.arena, pass.prewarm->paths);
    EACH (path, &paths) {
        const char *real = file_real_path(&pass.arena, *path);
        if (real)
            copy_path(&pass, real);
    }
    if (!pass.prewarm->stopping) {
        offer(&pass);
        LOG_INFO("seeded", "files", arena_printf(&pass.arena, "%zu", pass.files), "failures",
                 arena_printf(&pass.arena, "%zu", pass.failures));
    }
    arena_release(&pass.arena);
}

bool prewarm_start(struct prewarm *prewarm, struct namespaces *namespaces, const char *paths,
                   struct error *err)
{
    prewarm_release(prewarm);
    AUTO(arena) arena = {0};
    struct strings list = settings_list(&arena, paths);
    EACH (path, &list)
        if (!file_exists(*path))
            return FAIL_ERRNO(err, "--seed: %s", *path);
    if (!list.count)
        return true;
    prewarm->namespaces = namespaces;
    prewarm->paths = xstrdup(paths);
    prewarm->stopping = false;
    return thread_group_start(&prewarm->threads, copy_all, prewarm, err);
}

void prewarm_release(struct prewarm *prewarm)
{
    prewarm->stopping = true;
    thread_group_join(&prewarm->threads);
    free_at(&prewarm->paths);
}
