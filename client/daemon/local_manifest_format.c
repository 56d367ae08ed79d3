#include "client/daemon/local_manifest_format.h"

#include "client/base/call.h"
#include "client/observe/stamp.h"
#include "client/observe/trace.h"
#include "common/path.h"
#include "common/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

size_t local_manifest_padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

uint64_t local_manifest_boot(void)
{
    AUTO(arena) arena = {0};
    const char *id = call_boot_id(&arena);
    return id ? XXH3_64bits(id, strlen(id)) : 0;
}

uint64_t fact_target(struct snapshot *snapshot, struct seen *seen, unsigned how)
{
    const char *link = how & ACCESS_LINK ? snapshot_link(snapshot, seen) : NULL;
    const char *real = how & ACCESS_EXECUTE ? snapshot_real_path(snapshot, seen) : NULL;
    if (!link && !real)
        return 0;
    const char *both = arena_printf(snapshot->arena, "%s\n%s", link ? link : "", real ? real : "");
    return XXH3_64bits(both, strlen(both));
}

struct fact_state *fact_state(struct fact *fact)
{
    return (struct fact_state *)(fact + 1);
}

const char *fact_path(struct fact *fact)
{
    return fact->has_state ? (const char *)(fact_state(fact) + 1) : (const char *)(fact + 1);
}

struct fact *fact_at(char *at, const char *end)
{
    struct fact *fact = (struct fact *)at;
    size_t left = (size_t)(end - at);
    if (left < sizeof *fact || fact->size % 8 || fact->guarded % 8 || fact->size > left ||
        fact->guarded > left - fact->size)
        return NULL;
    bool needs_state = fact->guarded || (fact->how & ~ACCESS_LOOK);
    size_t fixed = sizeof *fact + (fact->has_state ? sizeof(struct fact_state) : 0);
    return fact->size > fixed && !at[fact->size - 1] && (fact->has_state || !needs_state) ? fact
                                                                                          : NULL;
}

/* The folder must gain a name before a path below it can appear, unless that name is a dangling
 * link. The folder is stamped first, so the name was absent under that stamp. One descriptor serves
 * for both, since the folder's path may lead elsewhere for a moment. */
void fact_stamp_guard(struct snapshot *snapshot, struct fact *guard)
{
    const char *path = fact_path(guard), *last = NULL;
    AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct seen folder = seen_in(fd, "", path);
    fact_state(guard)->stamp = folder.stamp;
    guard->lasts = fd >= 0 && snapshot_stamp_lasts(snapshot, &folder);
    char *at = (char *)guard + guard->size, *end = at + guard->guarded;
    for (struct fact *fact; guard->lasts && (fact = fact_at(at, end)); at += fact->size) {
        const char *below = path_below(fact_path(fact), path);
        below = below ? below : fact_path(fact); /* The folder is ".". */
        const char *name = arena_copy(snapshot->arena, below, strcspn(below, "/"));
        struct file_status status;
        guard->lasts = text_equal(name, last) ||
                       (!status_read(fd, name, AT_SYMLINK_NOFOLLOW, &status) && errno == ENOENT);
        last = name;
    }
}
