#include "server/cache/upstream_queue.h"

#include "common/file.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VERSION "1-"

static char *path_of(const struct upstream_queue *queue, const struct digest *action)
{
    return xprintf("%s/" VERSION "%s-%" PRIu64, queue->dir, digest_hex(action).text, action->size);
}

struct digests upstream_queue_list(const struct upstream_queue *queue, struct arena *arena)
{
    struct digests actions = {0};
    struct strings names = {0};
    if (!dir_list(arena, queue->dir, &names, NULL))
        return actions;
    EACH (name, &names) {
        const char *hex = text_after(*name, VERSION), *dash = hex ? strchr(hex, '-') : NULL;
        struct digest action;
        if (dash && digest_parse(&action, (struct bytes){hex, (size_t)(dash - hex)},
                                 strtoll(dash + 1, NULL, 10), NULL))
            PUSH(arena, &actions, action);
    }
    return actions;
}

bool upstream_queue_open(struct upstream_queue *queue, const char *dir, struct error *err)
{
    AUTO(arena) arena = {0};
    queue->dir = dir;
    queue->count = upstream_queue_list(queue, &arena).count;
    return dir_make(dir, 0700, err);
}

bool upstream_queue_add(struct upstream_queue *queue, const struct digest *action,
                        struct error *err)
{
    if (queue->count >= UPSTREAM_QUEUE_LIMIT)
        return FAIL(err, ERR_LIMIT, "%d results wait for the upstream already",
                    UPSTREAM_QUEUE_LIMIT);
    AUTO_FREE char *path = path_of(queue, action);
    queue->count++; /* First, since another thread may remove the file at once. */
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        return true;
    queue->count--;
    return errno == EEXIST || FAIL_ERRNO(err, "cannot make %s", path);
}

void upstream_queue_remove(struct upstream_queue *queue, const struct digest *action)
{
    AUTO_FREE char *path = path_of(queue, action);
    if (unlink(path) == 0)
        queue->count--;
}
