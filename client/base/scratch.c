#include "client/base/scratch.h"

#include "client/base/spool.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PREFIX "cubby-"
#define MARK ".cubby-scratch" /* Made under the lock. No folder without it is ever removed. */

enum {
    ROOM = 64 << 20,
    NO_ROOM = 256 << 10,
    SWEEP_EVERY_S = 60
};

static bool has_less_than(const char *path, uint64_t room)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 && disk.f_blocks &&
           (uint64_t)disk.f_bavail * disk.f_frsize < room;
}

bool scratch_is_tight(const char *path)
{
    return has_less_than(path, ROOM);
}

bool scratch_is_full(const char *path)
{
    return has_less_than(path, NO_ROOM);
}

static int open_locked(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0)
        close_at(&fd);
    return fd;
}

/* The mark goes last, in case this is cut short too. */
static bool remove_marked(const char *path)
{
    AUTO(arena) arena = {0};
    struct strings names = {0};
    if (dir_list(&arena, path, &names, NULL))
        EACH (name, &names)
            if (!text_equal(*name, MARK))
                tree_remove(path_join(&arena, path, *name));
    return tree_remove(path);
}

void scratch_release(struct scratch *scratch)
{
    if (!scratch->path)
        return;
    remove_marked(scratch->path);
    close_at(&scratch->lock);
}

static bool is_sweep_due(const struct call *call)
{
    const char *stamp = path_join(call->arena, call->settings.dir, "swept");
    struct stat status;
    if (stat(stamp, &status) == 0 &&
        llabs(clock_wall_ns() / NS_PER_S - status.st_mtim.tv_sec) < SWEEP_EVERY_S)
        return false;
    AUTO_CLOSE int fd = open(stamp, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && futimens(fd, NULL) == 0;
}

static void sweep(const struct call *call, const char *base)
{
    struct strings names;
    if (!dir_list(call->arena, base, &names, NULL))
        return;
    EACH (name, &names) {
        if (!text_starts(*name, PREFIX))
            continue;
        const char *path = path_join(call->arena, base, *name);
        struct stat status;
        if (lstat(path, &status) != 0 || status.st_uid != geteuid() ||
            !file_exists(path_join(call->arena, path, MARK)))
            continue;
        AUTO_CLOSE int lock = open_locked(path);
        if (lock >= 0 && fstatat(lock, MARK, &status, 0) == 0 && remove_marked(path))
            spool_add_fault(call, FAULT_KILLED,
                            arena_printf(call->arena, "a call was killed, and left %s", path));
    }
}

static const char *make_in(const struct call *call, const char *base, int *lock)
{
    const char *path = mkdtemp((char *)path_join(call->arena, base, PREFIX "XXXXXX"));
    if (path && (*lock = open_locked(path)) >= 0)
        mknodat(*lock, MARK, S_IFREG | 0600, 0);
    return path;
}

bool scratch_make(struct scratch *scratch, const struct call *call, struct error *err)
{
    const char *bases[] = {env_get(&call->command.env, "TMPDIR"), "/tmp", "/var/tmp",
                           call->settings.dir};
    const char *full = NULL;
    bool sweeps = is_sweep_due(call);
    for (int picky = 1; picky >= 0; picky--)
        for (size_t i = 0; i < COUNT(bases); i++) {
            /* The path is found again in drivers' plans, where it must need no quoting. */
            const char *base = bases[i] ? file_real_path(call->arena, bases[i]) : NULL;
            if (!base || !path_is_plain(base))
                continue;
            if (picky && sweeps)
                sweep(call, base);
            if (picky && scratch_is_tight(base)) {
                full = full ? full : base;
                continue;
            }
            if (!(scratch->path = make_in(call, base, &scratch->lock)))
                continue;
            if (full && picky)
                spool_add_fault(call, FAULT_TEMPORARY,
                                arena_printf(call->arena, "%s has under %d MiB free; %s was used",
                                             full, ROOM >> 20, base));
            return mkdir(path_join(call->arena, scratch->path, "tmp"), 0700) == 0 ||
                   FAIL_ERRNO(err, "cannot write to %s", scratch->path);
        }
    return FAIL_ERRNO(err, "cannot make a temporary folder");
}
