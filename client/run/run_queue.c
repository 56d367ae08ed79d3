#include "client/run/run_queue.h"

#include "common/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* With all its blocks in place, since a write to a hole of a full disk would raise SIGBUS. */
static int open_whole(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (fd >= 0 &&
        (fstat(fd, &status) != 0 || ((size_t)status.st_size < sizeof(struct run_queue) &&
                                     posix_fallocate(fd, 0, sizeof(struct run_queue)) != 0)))
        close_at(&fd);
    return fd;
}

struct run_queue *run_queue_map(const char *path)
{
    AUTO_CLOSE int fd = open_whole(path);
    struct run_queue *queue = mmap(NULL, sizeof *queue, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint8_t version = 0;
    if (queue != MAP_FAILED &&
        (atomic_compare_exchange_strong(&queue->version, &version, RUN_QUEUE_VERSION) ||
         version == RUN_QUEUE_VERSION))
        return queue;
    if (queue != MAP_FAILED)
        run_queue_unmap(queue);
    queue = mmap(NULL, sizeof *queue, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (queue == MAP_FAILED)
        abort(); /* As for any allocation. */
    return queue;
}

void run_queue_unmap(struct run_queue *queue)
{
    munmap(queue, sizeof *queue);
}

static size_t rows_used(const struct run_queue *queue)
{
    uint32_t count = queue->rows_used;
    return count < RUN_QUEUE_ROWS ? count : RUN_QUEUE_ROWS;
}

/* A file system without locks is taken to grant them all. */
static bool lock_row(int fd, size_t index, short type)
{
    struct flock range = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)index, .l_len = 1};
    return fcntl(fd, F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

struct row *run_queue_claim(struct run_queue *queue, int fd)
{
    for (uint32_t i = 0; i < RUN_QUEUE_ROWS; i++) {
        struct row *row = &queue->rows[i];
        uint64_t state = ROW_FREE;
        if (row->state != ROW_FREE || !lock_row(fd, i, F_WRLCK))
            continue;
        if (!atomic_compare_exchange_strong(&row->state, &state, ROW_WAITING)) {
            lock_row(fd, i, F_UNLCK);
            continue;
        }
        for (uint32_t used = queue->rows_used;
             used <= i && !atomic_compare_exchange_weak(&queue->rows_used, &used, i + 1);) {
        }
        return row;
    }
    return NULL;
}

static bool is_silent(const struct row *row, int64_t now_ms, int64_t silence_ms)
{
    int64_t heartbeat = row->heartbeat;
    return heartbeat < now_ms - silence_ms || heartbeat > now_ms + silence_ms;
}

void run_queue_sweep(struct run_queue *queue, int fd, int64_t now_ms)
{
    for (size_t i = 0; fd >= 0 && i < rows_used(queue); i++) {
        struct row *row = &queue->rows[i];
        if (row->state == ROW_FREE || !is_silent(row, now_ms, RUN_QUEUE_SILENCE_MS / 3) ||
            !lock_row(fd, i, F_WRLCK))
            continue;
        row->state = ROW_FREE;
        lock_row(fd, i, F_UNLCK);
    }
}

static uint64_t sum(uint64_t left, uint64_t right)
{
    return left > UINT64_MAX - right ? UINT64_MAX : left + right;
}

struct run_queue_load run_queue_ahead(const struct run_queue *queue, const struct row *own,
                                      int64_t now_ms)
{
    struct run_queue_load load = {0};
    for (size_t i = 0; i < rows_used(queue); i++) {
        const struct row *row = &queue->rows[i];
        uint64_t state = row->state, expected = row->expected, used = row->used;
        if (row == own || state == ROW_FREE || (state == ROW_WAITING && row->ticket > own->ticket))
            continue;
        bool silent = is_silent(row, now_ms, RUN_QUEUE_SILENCE_MS);
        load.tools += !silent;
        load.memory = sum(load.memory, silent || used > expected ? used : expected);
    }
    return load;
}

bool run_queue_overflows(const struct run_queue *queue, const struct row *own, uint64_t limit,
                         int64_t now_ms)
{
    uint64_t used = own->used;
    bool is_first = true;
    for (size_t i = 0; i < rows_used(queue); i++) {
        const struct row *row = &queue->rows[i];
        bool silent = is_silent(row, now_ms, RUN_QUEUE_SILENCE_MS);
        if (row == own || row->state != ROW_RUNNING || (!silent && row->ticket > own->ticket))
            continue;
        used = sum(used, row->used);
        is_first &= silent;
    }
    return !is_first && used > limit;
}
