#include "client/keys/sources.h"

#include "client/keys/directives.h"
#include "client/keys/tool.h"
#include "common/file.h"
#include "common/sync.h"
#include "common/text.h"

bool sources_add_to_key(struct build *build, const struct step *step, struct key *key,
                        struct error *err)
{
    EACH (item, &step->pass->trace->accesses) {
        const struct access *access = *item;
        struct digest digest;
        if (!access_reads_file(access) || access->ambient || tools_include(step, access->path))
            continue;
        if (!snapshot_digest(&build->snapshot, access->seen, &digest))
            return FAIL(err, ERR_IO, "%s changed during the compile", access->path);
        key_add_digest(key, "source", &digest);
    }
    return true;
}

/* The passes of a GPU compile read mostly the same files. */
static unsigned directives_of(struct build *build, struct seen *seen, struct buf *text)
{
    const char *path = seen->path;
    pthread_mutex_lock(&build->lock);
    unsigned *known = table_get(&build->scanned, bytes_of(path));
    pthread_mutex_unlock(&build->lock);
    if (known)
        return *known;
    known = NEW(build->arena, unsigned);
    buf_clear(text);
    *known = snapshot_read(&build->snapshot, seen, text)
                 ? directives_read(&build->places, buf_bytes(text),
                                   *path != '/' || places_hold(&build->places, path))
                 : DIRECTIVES_ALL;
    HOLD(&build->lock);
    table_put(&build->scanned, bytes_of(path), known);
    return *known;
}

unsigned sources_directives(struct build *build, const struct trace *trace,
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
            found |= directives_of(build, access->seen, &text);
    }
    return found;
}
