#include "client/observe/snapshot.h"

#include "common/clock.h"
#include "common/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

/* File times advance in ticks: up to 10 ms on most file systems, and 2 s on those that keep whole
 * seconds. */
#define FINE_TICK_NS (25 * NS_PER_MS)
#define COARSE_TICK_NS (2100 * NS_PER_MS)

enum {
    LARGE_FILE = 512 * 1024
};

static struct stamp stamp_of(const struct stat *status)
{
    return (struct stamp){status->st_ino, (uint64_t)status->st_size, clock_ns_of(status->st_mtim),
                          clock_ns_of(status->st_ctim)};
}

struct seen seen_now(const char *path)
{
    return seen_in(AT_FDCWD, path, path);
}

struct seen seen_in(int folder_fd, const char *name, const char *path)
{
    struct seen seen = {.path = path, .settled = true};
    int64_t before = clock_wall_ns();
    struct stat status;
    if (fstatat(folder_fd, name, &status, 0) != 0)
        return seen;
    if (S_ISREG(status.st_mode))
        seen.type = status.st_mode & 0111 ? FILE_PROGRAM : FILE_PLAIN;
    else
        seen.type = S_ISDIR(status.st_mode) ? FILE_FOLDER : FILE_SPECIAL;
    seen.stamp = stamp_of(&status);
    seen.settled =
        seen.stamp.changed < before - (status.st_ctim.tv_nsec ? FINE_TICK_NS : COARSE_TICK_NS);
    return seen;
}

bool seen_is_file(const struct seen *seen)
{
    return seen->type == FILE_PLAIN || seen->type == FILE_PROGRAM;
}

int64_t stamp_settled_before(void)
{
    return clock_wall_ns() - COARSE_TICK_NS;
}

bool stamp_equal(const struct stamp *left, const struct stamp *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

static struct seen *find(struct snapshot *snapshot, const char *path)
{
    pthread_mutex_lock(&snapshot->lock);
    struct seen *seen = table_get(&snapshot->paths, bytes_of(path));
    pthread_mutex_unlock(&snapshot->lock);
    return seen;
}

struct seen *snapshot_adopt(struct snapshot *snapshot, const struct seen *state)
{
    pthread_mutex_lock(&snapshot->lock);
    struct seen *seen = table_get(&snapshot->paths, bytes_of(state->path));
    if (!seen) {
        seen = NEW(snapshot->arena, struct seen);
        *seen = *state;
        seen->path = arena_strdup(snapshot->arena, state->path);
        table_put(&snapshot->paths, bytes_of(seen->path), seen);
    } else if (state->hashed && !seen->hashed && stamp_equal(&seen->stamp, &state->stamp)) {
        seen->digest = state->digest;
        seen->hashed = true;
    }
    pthread_mutex_unlock(&snapshot->lock);
    return seen;
}

struct seen *snapshot_see(struct snapshot *snapshot, const char *path)
{
    struct seen *seen = find(snapshot, path);
    if (seen)
        return seen;
    struct seen now = seen_now(path);
    return snapshot_adopt(snapshot, &now);
}

static bool hash_now(const struct seen *seen, struct digest *digest)
{
    if (seen->type == FILE_FOLDER) {
        AUTO(arena) arena = {0};
        struct strings names = {0};
        if (!dir_list(&arena, seen->path, &names, NULL))
            return false;
        *digest = digest_of(bytes_of(strings_join(&arena, &names, "/")));
        return true;
    }
    AUTO_CLOSE int fd =
        seen_is_file(seen) ? open(seen->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat status;
    if (fd < 0 || !digest_of_fd(fd, digest, NULL) || fstat(fd, &status) != 0)
        return false;
    struct stamp after = stamp_of(&status);
    return stamp_equal(&after, &seen->stamp);
}

bool snapshot_digest(struct snapshot *snapshot, struct seen *seen, struct digest *digest)
{
    pthread_mutex_lock(&snapshot->lock);
    bool known = seen->hashed;
    *digest = seen->digest;
    pthread_mutex_unlock(&snapshot->lock);
    if (known)
        return true;

    bool memorable =
        snapshot->recall && seen_is_file(seen) && seen->settled && seen->stamp.size >= LARGE_FILE;
    if (!memorable || !snapshot->recall(snapshot->context, seen, digest)) {
        if (!hash_now(seen, digest))
            return false;
        if (memorable)
            snapshot->remember(snapshot->context, seen, digest);
    }
    pthread_mutex_lock(&snapshot->lock);
    if (!seen->hashed)
        seen->digest = *digest;
    seen->hashed = true;
    *digest = seen->digest;
    pthread_mutex_unlock(&snapshot->lock);
    return true;
}

const char *snapshot_link(struct snapshot *snapshot, struct seen *seen)
{
    pthread_mutex_lock(&snapshot->lock);
    if (!seen->link_read)
        seen->link = file_link_target(snapshot->arena, seen->path);
    seen->link_read = true;
    const char *link = seen->link;
    pthread_mutex_unlock(&snapshot->lock);
    return link;
}

bool snapshot_holds(struct snapshot *snapshot, const struct seen *seen, bool contents)
{
    pthread_mutex_lock(&snapshot->lock);
    struct seen first = *seen;
    pthread_mutex_unlock(&snapshot->lock);

    struct seen now = seen_now(first.path);
    if (now.type != first.type)
        return false;
    if (!contents || now.type == FILE_ABSENT)
        return true;
    bool same_stamp = stamp_equal(&now.stamp, &first.stamp);
    if (same_stamp && first.settled)
        return true;
    /* A file that was edited and put back may have been read in between. */
    if (!same_stamp && now.type != FILE_FOLDER)
        return false;
    struct digest digest;
    return first.hashed && hash_now(&now, &digest) && digest_equal(&digest, &first.digest);
}

void snapshot_forget(struct snapshot *snapshot)
{
    pthread_mutex_lock(&snapshot->lock);
    table_release(&snapshot->paths);
    pthread_mutex_unlock(&snapshot->lock);
}

void snapshot_release(struct snapshot *snapshot)
{
    table_release(&snapshot->paths);
}
