/* A bucket in a shared folder. The object WORD/HEX is the file NAMESPACE/WORD/HE/HEX. The root is
 * opened anew for each operation, so that a mount which comes and goes is followed. */
#include "common/clock.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"
#include "common/url.h"
#include "proto/bucket/download.h"
#include "proto/bucket/layout.h"
#include "proto/bucket/shared_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CLEAN_EVERY_MS = 3600 * 1000
};

struct folder {
    struct arena arena;
    const char *path, *namespace;
    _Atomic int64_t clean_at_ms;
};

static void folder_close(void *state)
{
    struct folder *folder = state;
    arena_release(&folder->arena);
    free(folder);
}

static void *folder_open(const struct remote_config *config, struct error *err)
{
    struct folder *folder = xcalloc(1, sizeof *folder);
    folder->path = url_decoded(&folder->arena, config->url + strlen("file://"));
    folder->namespace = layout_namespace(&folder->arena, config->instance, err);
    if (folder->namespace)
        return folder;
    folder_close(folder);
    return NULL;
}

static bool open_root(const struct bucket_op *op, struct shared_folder *root)
{
    const struct folder *folder = op->state;
    return shared_folder_open(root, folder->path, op->err);
}

static const char *path_of(const struct bucket_op *op, struct arena *arena, const char *name)
{
    const struct folder *folder = op->state;
    const char *slash = strchr(name, '/');
    return slash ? arena_printf(arena, "%s/%.*s%.3s%s", folder->namespace, (int)(slash - name),
                                name, slash, slash)
                 : path_join(arena, folder->namespace, name);
}

static int open_object(const struct bucket_op *op, const char *name, struct stat *status)
{
    AUTO(shared_folder) root = {0};
    return open_root(op, &root)
               ? shared_folder_open_file(&root, path_of(op, &root.arena, name), status, op->err)
               : -1;
}

static bool goes_on(const struct bucket_op *op)
{
    return !wait_is_cancelled(op->wait) ||
           FAIL(op->err, ERR_CANCELLED, "the request was cancelled");
}

/* Appends `size` bytes. On NFS, an open file is gone as soon as another host removes it. */
static bool read_more(const struct bucket_op *op, int fd, const char *name, size_t size,
                      struct buf *out)
{
    for (ssize_t got; size; size -= (size_t)got) {
        wait_peek(op->wait, buf_bytes(out));
        if (!goes_on(op))
            return false;
        if ((got = read(fd, buf_reserve(out, size),
                        size < BLOB_PIECE_SIZE ? size : BLOB_PIECE_SIZE)) > 0)
            buf_commit(out, (size_t)got);
        else if (got == 0 || errno == ESTALE)
            return FAIL(op->err, ERR_NOT_FOUND, "%s went away while it was read", name);
        else
            return FAIL_ERRNO(op->err, "cannot read %s", name);
    }
    return true;
}

static bool folder_writes(const struct bucket_op *op, bool *writes)
{
    AUTO(shared_folder) root = {0};
    if (!open_root(op, &root))
        return false;
    *writes = access(root.path, W_OK) == 0;
    return true;
}

static bool folder_get(const struct bucket_op *op, const struct object_get *get,
                       struct object *object)
{
    AUTO(arena) arena = {0};
    struct stat status;
    AUTO_CLOSE int fd = open_object(op, get->name, &status);
    if (fd < 0)
        return false;
    uint64_t size = (uint64_t)status.st_size;
    object_release(object);
    object->version = xstrdup(shared_folder_version(&arena, &status));
    object->modified_ms = clock_ns_of(status.st_mtim) / NS_PER_MS;
    if (size > get->max_size && !get->truncates)
        return FAIL(op->err, ERR_LIMIT, "%s is larger than %" PRIu64 " bytes", get->name,
                    get->max_size);
    return text_equal(get->unless, object->version) ||
           read_more(op, fd, get->name, size < get->max_size ? size : get->max_size, &object->data);
}

static bool start_file(const struct bucket_op *op, struct shared_folder *root,
                       struct shared_file *file)
{
    struct folder *folder = op->state;
    if (!open_root(op, root) || !shared_file_start(file, root, op->err))
        return false;
    if (clock_steady_ms() >= folder->clean_at_ms) {
        folder->clean_at_ms = clock_steady_ms() + CLEAN_EVERY_MS;
        shared_file_remove_abandoned(file);
    }
    return true;
}

static bool folder_put(const struct bucket_op *op, const struct object_put *put)
{
    AUTO(shared_folder) root = {0};
    AUTO(shared_file) file = {0};
    return start_file(op, &root, &file) && fd_write_all(file.fd, put->data, op->err) &&
           shared_file_commit(&file, path_of(op, &root.arena, put->name), put->if_absent,
                              put->if_version, op->err);
}

static bool folder_remove(const struct bucket_op *op, const char *name)
{
    AUTO(shared_folder) root = {0};
    return open_root(op, &root) &&
           shared_folder_remove(&root, path_of(op, &root.arena, name), op->err);
}

static bool folder_get_blob(const struct bucket_op *op, const struct digest *blob,
                            const struct blob_sink *sink)
{
    AUTO(arena) arena = {0};
    AUTO(buf) piece = {0};
    AUTO(download) download = {sink, blob, .zstd = true};
    const char *name = layout_blob_name(&arena, blob);
    struct stat status;
    AUTO_CLOSE int fd = open_object(op, name, &status);
    if (fd < 0)
        return false;
    if ((uint64_t)status.st_size > download_limit(&download))
        return FAIL(op->err, ERR_CORRUPT, "%s is larger than its digest allows", name);
    if (!download_start(&download, op->err))
        return false;
    for (size_t left = (size_t)status.st_size; left; left -= piece.size) {
        buf_clear(&piece);
        if (!read_more(op, fd, name, left < BLOB_PIECE_SIZE ? left : BLOB_PIECE_SIZE, &piece) ||
            !download_write(&download, buf_bytes(&piece), op->err))
            return false;
    }
    return download_finish(&download, op->err);
}

static bool folder_put_blob(const struct bucket_op *op, const struct digest *blob,
                            const struct blob_source *source)
{
    AUTO(shared_folder) root = {0};
    AUTO(shared_file) file = {0};
    void *opened =
        start_file(op, &root, &file) ? source->open(source->context, blob, true, op->err) : NULL;
    if (!opened)
        return false;
    AUTO_FREE char *piece = xmalloc(BLOB_PIECE_SIZE);
    bool copied = true;
    for (size_t got = BLOB_PIECE_SIZE; copied && got == BLOB_PIECE_SIZE;)
        copied = goes_on(op) && source->read(opened, piece, BLOB_PIECE_SIZE, &got, op->err) &&
                 fd_write_all(file.fd, (struct bytes){piece, got}, op->err);
    source->close(opened);
    const char *path = path_of(op, &root.arena, layout_blob_name(&root.arena, blob));
    return copied && shared_file_commit(&file, path, false, NULL, op->err);
}

static bool touch_file(const struct bucket_op *op, int fd, const char *name)
{
    return futimens(fd, NULL) == 0 ||
           FAIL(op->err, errno == ESTALE ? ERR_NOT_FOUND : ERR_DENIED, "cannot touch %s: %s", name,
                strerror_r(errno, (char[128]){0}, 128));
}

static bool folder_find_blob(const struct bucket_op *op, const struct digest *blob, bool touch)
{
    AUTO(arena) arena = {0};
    const char *name = layout_blob_name(&arena, blob);
    AUTO_CLOSE int fd = open_object(op, name, &(struct stat){0});
    return fd >= 0 && (!touch || touch_file(op, fd, name));
}

static bool folder_touch(const struct bucket_op *op, const char *name, const char *version)
{
    AUTO(arena) arena = {0};
    struct stat status;
    AUTO_CLOSE int fd = open_object(op, name, &status);
    if (fd < 0)
        return false;
    if (version && !text_equal(version, shared_folder_version(&arena, &status)))
        return FAIL(op->err, ERR_CONFLICT, "%s has changed", name);
    return touch_file(op, fd, name);
}

static bool list_dir(const struct bucket_op *op, struct shared_folder *root, const char *path,
                     const char *word, struct arena *arena, struct strings *names)
{
    struct error why = {0};
    int fd = shared_folder_open_dir(root, path, &why);
    if (fd < 0)
        return why.code == ERR_NOT_FOUND || FAIL(op->err, why.code, "%s", why.message);
    DIR *dir = xcheck(fdopendir(fd));
    bool listed = true;
    for (const struct dirent *entry; listed && (errno = 0, entry = readdir(dir));)
        if (text_starts(entry->d_name, path_base(path)))
            listed = layout_add_name(arena, names, word, entry->d_name, op->err);
    listed = listed && (!errno || FAIL_ERRNO(op->err, "cannot list %s/%s", root->path, path));
    closedir(dir);
    return listed;
}

static bool folder_list(const struct bucket_op *op, const char *word, struct arena *arena,
                        struct strings *names)
{
    const struct folder *folder = op->state;
    AUTO(shared_folder) root = {0};
    bool listed = open_root(op, &root);
    for (unsigned start = 0; listed && start <= 0xff; start++) {
        const char *path = arena_printf(&root.arena, "%s/%s/%02x", folder->namespace, word, start);
        listed = goes_on(op) && list_dir(op, &root, path, word, arena, names);
    }
    return listed;
}

const struct bucket_kind folder_bucket = {
    .open = folder_open,
    .close = folder_close,
    .writes = folder_writes,
    .get = folder_get,
    .put = folder_put,
    .remove = folder_remove,
    .get_blob = folder_get_blob,
    .put_blob = folder_put_blob,
    .find_blob = folder_find_blob,
    .touch = folder_touch,
    .list = folder_list,
};
