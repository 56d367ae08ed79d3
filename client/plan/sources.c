#include "client/plan/sources.h"

#include "client/plan/directives.h"
#include "common/sync.h"
#include "common/text.h"

static unsigned directives_of(struct scanner *scanner, const struct roots *roots,
                              struct snapshot *snapshot, struct seen *seen, struct buf *text)
{
    const char *path = seen->path;
    pthread_mutex_lock(&scanner->lock);
    unsigned *known = table_get(&scanner->by_path, bytes_of(path));
    pthread_mutex_unlock(&scanner->lock);
    if (known)
        return *known;
    known = NEW(roots->arena, unsigned);
    buf_clear(text);
    *known = snapshot_read(snapshot, seen, text)
                 ? directives_read(roots, buf_bytes(text), *path != '/' || roots_hold(roots, path))
                 : DIRECTIVES_ALL;
    HOLD(&scanner->lock);
    table_put(&scanner->by_path, bytes_of(path), known);
    return *known;
}

unsigned scanner_read(struct scanner *scanner, const struct roots *roots, const struct trace *trace,
                      const struct command *command)
{
    AUTO(buf) text = {0};
    unsigned found = 0;
    EACH (argument, &command->argv)
        if (bytes_contain(bytes_of(*argument), "GCC dependency") ||
            bytes_contain(bytes_of(*argument), "clang dependency"))
            found |= DIRECTIVES_COMPARE_TIMES;
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if (access_reads_file(access) && !access->ambient && !(access->how & ACCESS_EXECUTE) &&
            !text_matches(access->path, LIST("*.so", "*.so.*", "*.gch", "*.pch")))
            found |= directives_of(scanner, roots, trace->snapshot, access->seen, &text);
    }
    return found;
}

void scanner_release(struct scanner *scanner)
{
    table_release(&scanner->by_path);
}

bool path_is_precompiled(const char *path)
{
    return text_matches(path, LIST("*.gch", "*.gch/*", "*.pch", "*.pcm"));
}
