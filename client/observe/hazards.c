#include "client/observe/hazards.h"

#include "client/observe/noise.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <elf.h>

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

/* glibc looks for the time zone's file whatever TZ says. Other C libraries need not. */
bool hazards_use_clock(const struct trace *trace, const struct command *command)
{
    const char *zone = env_get(&command->env, "TZ"), *folder = env_get(&command->env, "TZDIR");
    bool glibc = false;
    EACH (access, &trace->accesses) {
        const char *path = (*access)->path;
        if (path_is_time_zone(path) || (zone && text_equal(path, zone + (*zone == ':'))) ||
            (folder && *folder && path_below(path, folder)))
            return true;
        glibc |= text_equal(path_base(path), "libc.so.6");
    }
    return zone && !glibc;
}
