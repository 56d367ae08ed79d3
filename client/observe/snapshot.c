#include "client/observe/snapshot.h"

#include "client/observe/stamp.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/sync.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGE_FILE = 512 * 1024
};

struct seen seen_now(const char *path)
{
    return seen_in(AT_FDCWD, path, path);
}

struct seen seen_of(const struct file_status *status)
{
    enum file_type file = status->mode & 0111 ? FILE_PROGRAM : FILE_PLAIN;
    return (struct seen){.type = S_ISREG(status->mode)   ? file
                                 : S_ISDIR(status->mode) ? FILE_FOLDER
                                                         : FILE_SPECIAL,
                         .stamp = stamp_of(status)};
}

struct seen seen_in(int folder_fd, const char *name, const char *path)
{
    int64_t before = clock_wall_ns();
    struct file_status status;
    if (!status_read(folder_fd, name, *name || folder_fd == AT_FDCWD ? 0 : AT_EMPTY_PATH, &status))
        return (struct seen){.path = path, .settled = true};
    struct seen seen = seen_of(&status);
    seen.path = path;
    seen.settled = stamp_is_settled(&seen.stamp, before);
    return seen;
}

bool seen_is_file(const struct seen *seen)
{
    return seen->type == FILE_PLAIN || seen->type == FILE_PROGRAM;
}

struct seen *snapshot_find(struct snapshot *snapshot, const char *path)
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
        seen->settled &= !snapshot->by_contents;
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
    struct seen *seen = snapshot_find(snapshot, path);
    if (seen)
        return seen;
    struct seen now = seen_now(path);
    return snapshot_adopt(snapshot, &now);
}

struct seen *snapshot_missing_folder(struct snapshot *snapshot, const char *path)
{
    AUTO_FREE char *folder = xstrdup(path);
    struct seen *missing = NULL;
    for (char *slash; (slash = strrchr(folder, '/')) && slash > folder;) {
        *slash = '\0';
        struct seen *seen = snapshot_see(snapshot, folder);
        if (seen->type != FILE_ABSENT)
            break;
        missing = seen;
    }
    return missing;
}

static bool hash_names(int fd, struct digest *digest)
{
    AUTO(arena) arena = {0};
    struct strings names = {0};
    if (!dir_list(&arena, arena_printf(&arena, "/proc/self/fd/%d", fd), &names, NULL))
        return false;
    *digest = digest_of(bytes_of(strings_join(&arena, &names, "/")));
    return true;
}

/* The stamp is that of the descriptor, since the path may lead elsewhere for a moment. */
static bool hash_now(const struct seen *seen, struct digest *digest)
{
    bool folder = seen->type == FILE_FOLDER;
    AUTO_CLOSE int fd =
        folder || seen_is_file(seen) ? open(seen->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd < 0 || !(folder ? hash_names(fd, digest) : digest_of_fd(fd, digest, NULL)))
        return false;
    struct seen after = seen_in(fd, "", seen->path);
    return stamp_equal(&after.stamp, &seen->stamp);
}

/* Where the mount has no number, the change time itself must be unique. It is, if a kernel read it
 * from its clock to the nanosecond. The tools that make reproducible images write whole seconds. */
bool snapshot_stamp_lasts(struct snapshot *snapshot, const struct seen *seen)
{
    if (!seen->settled || snapshot->by_contents)
        return false;
    if (seen->stamp.mount || seen->stamp.changed % NS_PER_S == 0)
        return seen->stamp.mount != 0;
    HOLD(&snapshot->lock);
    EACH (device, &snapshot->devices)
        if (device->number == seen->stamp.device)
            return device->keeps_times;
    struct device device = {seen->stamp.device, stamp_kernel_keeps_times(seen->path)};
    PUSH(snapshot->arena, &snapshot->devices, device);
    return device.keeps_times;
}

bool snapshot_digest(struct snapshot *snapshot, struct seen *seen, struct digest *digest)
{
    pthread_mutex_lock(&snapshot->lock);
    bool known = seen->hashed;
    *digest = seen->digest;
    pthread_mutex_unlock(&snapshot->lock);
    if (known)
        return true;

    bool memorable = snapshot->remembered && seen_is_file(seen) && seen->stamp.size >= LARGE_FILE &&
                     snapshot_stamp_lasts(snapshot, seen);
    if (!memorable || !snapshot->remembered(snapshot->context, seen, digest)) {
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

bool snapshot_read(struct snapshot *snapshot, struct seen *seen, struct buf *out)
{
    AUTO_CLOSE int fd =
        seen_is_file(seen) ? open(seen->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0 && fd_read_all(fd, out, NULL)) {
        struct seen after = seen_in(fd, "", seen->path);
        if (stamp_equal(&after.stamp, &seen->stamp))
            return true;
    }
    if (seen_is_file(seen))
        snapshot_doubt(snapshot, seen);
    return false;
}

const char *snapshot_link(struct snapshot *snapshot, struct seen *seen)
{
    pthread_mutex_lock(&snapshot->lock);
    if (!seen->link_read)
        seen->link = file_link_target(snapshot->arena, seen->path);
    seen->link_read = true;
    snapshot->has_links = true;
    const char *link = seen->link;
    pthread_mutex_unlock(&snapshot->lock);
    return link;
}

const char *snapshot_real_path(struct snapshot *snapshot, struct seen *seen)
{
    HOLD(&snapshot->lock);
    if (!seen->real && seen->type != FILE_ABSENT)
        seen->real = file_real_path(snapshot->arena, seen->path);
    return seen->real;
}

void snapshot_doubt(struct snapshot *snapshot, struct seen *seen)
{
    HOLD(&snapshot->lock);
    seen->doubted = true;
}

bool snapshot_doubts(struct snapshot *snapshot, const struct seen *seen)
{
    HOLD(&snapshot->lock);
    return seen->doubted;
}

bool snapshot_holds(struct snapshot *snapshot, const struct seen *seen, bool contents)
{
    pthread_mutex_lock(&snapshot->lock);
    struct seen first = *seen;
    pthread_mutex_unlock(&snapshot->lock);

    struct seen now = seen_now(first.path);
    if (first.doubted || now.type != first.type)
        return false;
    if (!contents || now.type == FILE_ABSENT)
        return true;
    /* What was edited and put back may have been read in between. */
    if (!stamp_equal(&now.stamp, &first.stamp))
        return false;
    struct digest digest;
    return first.settled ||
           (first.hashed && hash_now(&now, &digest) && digest_equal(&digest, &first.digest));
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
