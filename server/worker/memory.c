#include "server/worker/memory.h"

#include "common/file.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t private_pages(const char *statm_path)
{
    AUTO(buf) text = {0};
    if (!file_read(statm_path, &text, NULL))
        return 0;
    uint64_t fields[3]; /* Mapped, resident, and resident but shared. */
    char *at = text.data;
    for (size_t i = 0; i < COUNT(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    return fields[1] > fields[2] ? fields[1] - fields[2] : 0;
}

struct memory_use memory_of_sandbox(pid_t first_process)
{
    AUTO(arena) arena = {0};
    struct memory_use usage = {0};
    const char *path = arena_printf(&arena, "/proc/%d/root/proc", (int)first_process);
    struct stat inside, outside;
    struct strings names;
    /* Until the sandbox is set up, that path shows the host's processes. */
    if (stat(path, &inside) != 0 || stat("/proc", &outside) != 0 ||
        inside.st_dev == outside.st_dev || !dir_list(&arena, path, &names, NULL))
        return usage;
    EACH (name, &names)
        if (isdigit((unsigned char)**name)) {
            usage.processes++;
            usage.memory += private_pages(arena_printf(&arena, "%s/%s/statm", path, *name));
        }
    usage.memory *= (uint64_t)sysconf(_SC_PAGESIZE);
    return usage;
}
