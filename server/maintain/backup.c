/* cubbyd backup. The copy is made beside its place and renamed, so one that exists is complete. */
#include "server/maintain/task.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool copy_stores(struct task *task, const char *partial, const char *to,
                        struct maintain_counts *counts, struct error *err)
{
    struct maintain_callbacks callbacks = {.progress = task_progress, .context = task};
    EACH (store, &task->stores) {
        task->store = *store;
        if (!backup_store(path_join(&task->arena, task->dir, *store),
                          path_join(&task->arena, partial, *store), &callbacks, counts, err))
            return false;
    }
    AUTO_CLOSE int fd = open(partial, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (fd >= 0 && syncfs(fd) == 0 && rename(partial, to) == 0 && fsync(fd) == 0) ||
           FAIL_ERRNO(err, "cannot finish %s", to);
}

static bool back_up(struct task *task, struct maintain_counts *counts, struct error *err)
{
    const char *to = path_tidy(&task->arena, task->to);
    if (file_exists(to))
        return FAIL(err, ERR_INVALID, "%s exists: --to names a new folder", to);
    if (!dir_make(path_dir(&task->arena, to), 0700, err))
        return false;
    const char *partial = mkdtemp(arena_printf(&task->arena, "%s.partial-XXXXXX", to));
    if (!partial)
        return FAIL_ERRNO(err, "cannot create a folder beside %s", to);
    bool copied = copy_stores(task, partial, to, counts, err);
    if (!copied)
        tree_remove(partial);
    return copied;
}

int task_backup(struct task *task, struct error *err)
{
    struct maintain_counts counts = {0};
    if (!back_up(task, &counts, err))
        return EXIT_NOT_RUN;
    AUTO(buf) size = {0};
    text_add_size(&size, counts.bytes);
    task_clear_progress(task);
    printf("Backed up %" PRIu64 " blobs, the ledgers and %" PRIu64 " pinned files: %s.\n",
           counts.blobs, counts.evidence, buf_text(&size));
    return 0;
}
