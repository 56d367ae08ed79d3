#include "client/keys/hazards.h"

#include "client/keys/tool.h"
#include "common/file.h"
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
        if (tool_is_binary(access) || !file_read(access->path, &text, NULL))
            continue;
        if (!text_starts(text.data, ELFMAG) && bytes_contain_any(buf_bytes(&text), words))
            return true;
    }
    return false;
}

struct strings hazards_twin_headers(const struct trace *trace)
{
    struct strings twins = {0};
    AUTO(table) by_contents = {0};
    EACH (access, &trace->accesses) {
        struct seen *seen = (*access)->seen;
        if (!access_reads_file(*access) || (*access)->ambient)
            continue;
        struct digest *digest = NEW(trace->snapshot->arena, struct digest);
        if (!snapshot_digest(trace->snapshot, seen, digest))
            continue;
        struct bytes hash = {(const char *)digest->hash, HASH_SIZE};
        const struct seen *twin = table_get(&by_contents, hash);
        AUTO(buf) text = {0};
        if (twin && twin->stamp.inode != seen->stamp.inode && file_read(seen->path, &text, NULL) &&
            strstr(text.data, "pragma once")) {
            strings_push(trace->snapshot->arena, &twins, twin->path);
            strings_push(trace->snapshot->arena, &twins, seen->path);
        }
        table_put(&by_contents, hash, seen);
    }
    return twins;
}

bool hazards_use_clock(const struct trace *trace, const struct command *command)
{
    const char *const *macros = LIST("__DATE__", "__TIME__", "__TIMESTAMP__");
    EACH (argument, &command->argv)
        if (bytes_contain_any(bytes_of(*argument), macros))
            return true;
    return hazards_mention(trace, macros);
}
