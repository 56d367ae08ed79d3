#include "client/plan/sources.h"

#include "client/plan/directives.h"
#include "common/path.h"
#include "common/sync.h"
#include "common/text.h"

#include <string.h>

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

/* The path in a line that is exactly `#include "PATH"`, if it lies in the project, or else NULL. */
static const char *included_by_path(const struct roots *roots, struct bytes line)
{
    const char *start = text_after(line.data, "#include \""),
               *end = start ? strchr(start, '"') : NULL;
    if (!end || !(text_starts(end, "\"\n") || text_starts(end, "\"\r\n") || !end[1]))
        return NULL;
    const char *path = arena_copy(roots->arena, start, (size_t)(end - start));
    return path_is_plain(path) && roots_hold(roots, path) ? path : NULL;
}

/* Such a line picks a file, which the text shows, and a message may quote it, which binds the step
 * to its place. But clang's debug information has each file's checksum. And .incbin could read the
 * bytes unnoticed, by the relative name that the pass has used. */
static bool may_hide_includes(const struct plan *plan, const struct step *step, const char *path)
{
    return (step->text->directives & DIRECTIVES_SPELL_ROOT) && !(step->binds & BIND_VERBATIM) &&
           !((step->binds & BIND_DEBUG) && step->traits.spells_types) &&
           roots_hold(&plan->roots, path);
}

bool source_digest(const struct plan *plan, const struct step *step, struct seen *seen,
                   struct digest *digest)
{
    AUTO(buf) text = {0};
    if (!snapshot_digest(plan->snapshot, seen, digest))
        return false;
    if (!may_hide_includes(plan, step, seen->path))
        return true;
    if (!snapshot_read(plan->snapshot, seen, &text))
        return false;
    /* A line that continues another may be part of a macro. */
    if (strlen(buf_text(&text)) != text.size ||
        bytes_contain_any(buf_bytes(&text), LIST("\\", "?\?/")))
        return true;

    struct key key;
    key_start(&key, "unity source");
    bool is_unity = false;
    for (struct bytes rest = buf_bytes(&text), line; bytes_next_line(&rest, &line);) {
        const char *path = included_by_path(&plan->roots, line);
        is_unity |= path != NULL;
        if (path)
            key_add_text(&key, "include", roots_hide(&plan->roots, path));
        else
            key_add(&key, "line", line);
    }
    struct digest hidden = key_finish(&key);
    if (is_unity)
        *digest = hidden;
    return true;
}
