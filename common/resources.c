#include "common/resources.h"

#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The file's first two numbers. A word such as "max", or -1, is 0 and so no limit. */
static void read_numbers(struct arena *arena, const char *dir, const char *name, int64_t numbers[2])
{
    AUTO(buf) text = {0};
    char *at = file_read(path_join(arena, dir, name), &text, NULL) ? text.data : NULL;
    for (int i = 0; i < 2; i++) {
        numbers[i] = at ? strtoll(at, &at, 10) : 0;
        numbers[i] = numbers[i] < 0 ? 0 : numbers[i];
    }
}

static void apply_memory(struct resources *limits, struct arena *arena, const char *dir,
                         const char *name)
{
    int64_t bytes[2];
    read_numbers(arena, dir, name, bytes);
    if (bytes[0] && (uint64_t)bytes[0] < limits->memory)
        limits->memory = (uint64_t)bytes[0];
}

static void apply_quota(struct resources *limits, int64_t quota, int64_t period)
{
    if (quota && period && (quota - 1) / period < limits->cores)
        limits->cores = (unsigned)((quota - 1) / period) + 1;
}

/* `controllers` is empty for version 2. */
static void apply_group(struct resources *limits, struct arena *arena, const char *dir,
                        const struct strings *controllers)
{
    int64_t quota[2], period[2];
    if (!*controllers->items[0]) {
        apply_memory(limits, arena, dir, "memory.max");
        apply_memory(limits, arena, dir, "memory.high");
        read_numbers(arena, dir, "cpu.max", quota);
        apply_quota(limits, quota[0], quota[1]);
    }
    if (strings_have(controllers, "memory"))
        apply_memory(limits, arena, dir, "memory.limit_in_bytes");
    if (strings_have(controllers, "cpu")) {
        read_numbers(arena, dir, "cpu.cfs_quota_us", quota);
        read_numbers(arena, dir, "cpu.cfs_period_us", period);
        apply_quota(limits, quota[0], period[0]);
    }
}

/* A container without a cgroup namespace is told the host's path, and has its own group at the top
 * of the mount. Going up finds that one too. */
void resources_apply_cgroups(struct resources *limits, const char *membership, const char *mounts)
{
    AUTO(arena) arena = {0};
    struct strings lines = strings_split(&arena, membership, '\n');
    EACH (line, &lines) {
        const char *names = strchr(*line, ':'), *group = names ? strstr(++names, ":/") : NULL;
        if (!group)
            continue;
        names = arena_copy(&arena, names, (size_t)(group++ - names));
        struct strings controllers = strings_split(&arena, names, ',');
        if (!controllers.count)
            strings_push(&arena, &controllers, "");
        for (bool top = false; !top; group = path_dir(&arena, group)) {
            apply_group(limits, &arena, arena_printf(&arena, "%s/%s%s", mounts, names, group),
                        &controllers);
            top = text_equal(group, "/") || *group != '/';
        }
    }
}

struct resources resources_available(void)
{
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    struct resources limits = {cores > 0 ? (unsigned)cores : 1,
                               (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE)};
    AUTO(buf) membership = {0};
    if (file_read("/proc/self/cgroup", &membership, NULL))
        resources_apply_cgroups(&limits, buf_text(&membership), "/sys/fs/cgroup");
    return limits;
}

void resources_add_children(struct arena *arena, const char *process, struct strings *processes)
{
    const char *tasks = arena_printf(arena, "/proc/%s/task", process);
    struct strings threads = {0};
    if (dir_list(arena, tasks, &threads, NULL))
        EACH (thread, &threads) {
            AUTO(buf) text = {0};
            if (!file_read(arena_printf(arena, "%s/%s/children", tasks, *thread), &text, NULL))
                continue;
            struct strings children = strings_split(arena, buf_text(&text), ' ');
            EACH (child, &children)
                if (**child)
                    strings_push(arena, processes, *child);
        }
}

struct tree_usage resources_used_by(pid_t pid)
{
    AUTO(arena) arena = {0};
    struct tree_usage usage = {0};
    struct strings processes = strings_from(&arena, LIST(arena_printf(&arena, "%d", pid)));
    for (size_t i = 0; i < processes.count; i++) {
        AUTO(buf) status = {0};
        if (!file_read(arena_printf(&arena, "/proc/%s/status", processes.items[i]), &status, NULL))
            continue;
        const char *size = strstr(buf_text(&status), "\nRssAnon:");
        if (!size) /* gVisor gives only the sum with what is mapped from files. */
            size = strstr(buf_text(&status), "\nVmRSS:");
        usage.memory += size ? strtoull(strchr(size, ':') + 1, NULL, 10) << 10 : 0;
        usage.stopped |= bytes_contain_any(buf_bytes(&status), LIST("\nState:\tT", "\nState:\tt"));
        resources_add_children(&arena, processes.items[i], &processes);
    }
    return usage;
}
