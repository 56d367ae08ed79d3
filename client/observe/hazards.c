#include "client/observe/hazards.h"

#include "client/observe/noise.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <elf.h>
#include <string.h>

bool hazards_mention(const struct trace *trace, const char *const *words)
{
    AUTO(buf) text = {0};
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if (!access_reads_file(access) || access->ambient ||
            text_matches(access->path, LIST("*.so", "*.so.*")))
            continue;
        buf_clear(&text);
        if ((access->how & ACCESS_EXECUTE) || !snapshot_read(trace->snapshot, access->seen, &text))
            continue;
        if (!text_starts(text.data, ELFMAG) && bytes_contain_any(buf_bytes(&text), words))
            return true;
    }
    return false;
}

/* glibc looks for a file whatever zone TZ names. That shows only if the file is known for what it
 * is, and with ":" alone it looks for none. Other C libraries need not look at all. */
bool hazards_use_clock(const struct trace *trace, const struct command *command)
{
    const char *zone = env_get(&command->env, "TZ"), *folder = env_get(&command->env, "TZDIR");
    const char *file =
        path_join(trace->snapshot->arena, folder && *folder ? folder : "/usr/share/zoneinfo",
                  zone && *zone ? zone + (*zone == ':') : "UTC");
    if (text_equal(zone, ":") || strstr(file, "..") || !path_is_time_zone(file))
        return true;
    bool glibc = false;
    EACH (access, &trace->accesses) {
        if (path_is_time_zone((*access)->path))
            return true;
        glibc |= text_equal(path_base((*access)->path), "libc.so.6");
    }
    return zone && !glibc;
}
