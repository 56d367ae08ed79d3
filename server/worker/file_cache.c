#include "server/worker/file_cache.h"

#include "common/clock.h"
#include "common/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DISK_BLOCK = 4096,
    FIRST_MTIME = 1000000000,
};

struct copy_key {
    struct store *store;
    struct digest digest;
    uint64_t executable; /* Wide, so that the struct has no padding and can be a key. */
};

/* The idle copies of one blob. */
struct copy_list {
    struct copy_key key;
    LIST_HEAD(, copy) copies;
};

struct copy {
    struct copy_key key;
    char *name;
    bool suspect;
    struct stat linked;
    LIST_ENTRY(copy) in_list;
    TAILQ_ENTRY(copy) by_age;
};

static struct bytes key_of(const struct copy_key *key)
{
    return (struct bytes){(const char *)key, sizeof *key};
}

bool file_cache_open(struct file_cache *cache, const char *dir, uint64_t max_size,
                     struct error *err)
{
    *cache = (struct file_cache){.dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC),
                                 .max_size = max_size};
    TAILQ_INIT(&cache->idle);
    return cache->dir_fd >= 0 || FAIL_ERRNO(err, "cannot open %s", dir);
}

static void destroy(struct file_cache *cache, struct copy *copy)
{
    unlinkat(cache->dir_fd, copy->name, 0);
    free(copy->name);
    free(copy);
}

static struct copy *take_idle(struct file_cache *cache, struct copy *copy)
{
    LIST_REMOVE(copy, in_list);
    TAILQ_REMOVE(&cache->idle, copy, by_age);
    cache->idle_size -= copy->key.digest.size + DISK_BLOCK;
    const struct copy_list *list = table_get(&cache->idle_by_key, key_of(&copy->key));
    if (LIST_EMPTY(&list->copies))
        free(table_remove(&cache->idle_by_key, key_of(&copy->key)));
    return copy;
}

void file_cache_release(struct file_cache *cache)
{
    while (!TAILQ_EMPTY(&cache->idle))
        destroy(cache, take_idle(cache, TAILQ_FIRST(&cache->idle)));
    table_release(&cache->idle_by_key);
    close_at(&cache->dir_fd);
}

struct copy *file_cache_take(struct file_cache *cache, struct store *store,
                             const struct digest *digest, bool executable)
{
    struct copy_key wanted = {store, *digest, executable};
    HOLD(&cache->lock);
    const struct copy_list *list = table_get(&cache->idle_by_key, key_of(&wanted));
    return list ? take_idle(cache, LIST_FIRST(&list->copies)) : NULL;
}

static bool unpack(struct file_cache *cache, const struct copy *copy, uint64_t number,
                   struct error *err)
{
    AUTO_CLOSE int fd =
        openat(cache->dir_fd, copy->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    if (fd < 0)
        return FAIL(err, ERR_IO, "cannot create a file in the worker's folder: %m");
    /* gcc takes two headers with equal contents and equal times for one under #pragma once. Whether
     * they were unpacked in the same second must not decide that. */
    struct timespec time = {.tv_sec = FIRST_MTIME + (time_t)(number % (FIRST_MTIME / 2))};
    return store_read_to_fd(copy->key.store, &copy->key.digest, fd, err) &&
           ((fchmod(fd, copy->key.executable ? 0555 : 0444) == 0 &&
             futimens(fd, (struct timespec[]){time, time}) == 0) ||
            FAIL_ERRNO(err, "cannot set the mode of an input"));
}

struct copy *file_cache_make(struct file_cache *cache, struct store *store,
                             const struct digest *digest, bool executable, struct error *err)
{
    uint64_t number = cache->copies_made++;
    struct copy *copy = xcalloc(1, sizeof *copy);
    copy->key = (struct copy_key){store, *digest, executable};
    copy->name = xprintf("%" PRIx64, number);
    if (unpack(cache, copy, number, err))
        return copy;
    destroy(cache, copy);
    return NULL;
}

bool file_cache_link(struct file_cache *cache, struct copy *copy, int root_fd, const char *path,
                     struct error *err)
{
    copy->suspect = true;
    if (linkat(cache->dir_fd, copy->name, root_fd, path, 0) == 0 &&
        fstatat(cache->dir_fd, copy->name, &copy->linked, 0) == 0)
        return true;
    return FAIL(err, errno == EEXIST || errno == ENAMETOOLONG ? ERR_INVALID : ERR_IO,
                "cannot place an input: %m: %s", path);
}

void file_cache_settle(void)
{
    /* File times come from a clock that moves once in some milliseconds. */
    int64_t linked_ns = clock_wall_ns(), deadline = clock_steady_ms() + 50;
    for (struct timespec coarse; clock_gettime(CLOCK_REALTIME_COARSE, &coarse) == 0 &&
                                 clock_ns_of(coarse) <= linked_ns && clock_steady_ms() < deadline;)
        clock_sleep_ms(1);
}

void file_cache_inspect(struct file_cache *cache, struct copy *copy)
{
    struct stat now;
    /* Where times are whole seconds they prove nothing, and no copy is used twice. */
    if (copy->suspect && copy->linked.st_ctim.tv_nsec &&
        fstatat(cache->dir_fd, copy->name, &now, 0) == 0)
        copy->suspect = clock_ns_of(now.st_ctim) != clock_ns_of(copy->linked.st_ctim);
    copy->linked = (struct stat){0};
}

static void make_idle(struct file_cache *cache, struct copy *copy)
{
    HOLD(&cache->lock);
    struct copy_list *list = table_get(&cache->idle_by_key, key_of(&copy->key));
    if (!list) {
        list = xcalloc(1, sizeof *list);
        list->key = copy->key;
        table_put(&cache->idle_by_key, key_of(&list->key), list);
    }
    LIST_INSERT_HEAD(&list->copies, copy, in_list);
    TAILQ_INSERT_TAIL(&cache->idle, copy, by_age);
    cache->idle_size += copy->key.digest.size + DISK_BLOCK;
}

static struct copy *take_surplus(struct file_cache *cache)
{
    HOLD(&cache->lock);
    return cache->idle_size > cache->max_size ? take_idle(cache, TAILQ_FIRST(&cache->idle)) : NULL;
}

void file_cache_give_back(struct file_cache *cache, struct copy *copy)
{
    if (copy->suspect)
        destroy(cache, copy);
    else
        make_idle(cache, copy);
    while ((copy = take_surplus(cache)))
        destroy(cache, copy);
}
